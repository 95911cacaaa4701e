"""A relay in front of a test's own server, which can lose one reply."""

import socket
import threading
from contextlib import suppress


class LossyProxy:
    """Passes on the first request that contains `marker`, and hangs up in place of its reply.

    `meanwhile` runs after the server has answered, and before the client finds out.
    """

    def __init__(self, server, marker, meanwhile=lambda: None):
        self.server, self.marker, self.meanwhile = server, marker, meanwhile
        self.lost = 0
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"valkey://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                threading.Thread(target=self._relay, args=[client], daemon=True).start()

    def _relay(self, client):
        upstream = socket.create_connection(("127.0.0.1", self.server.port))
        doomed = threading.Event()

        def forward():
            with suppress(OSError):
                while request := client.recv(1 << 20):
                    if not self.lost and self.marker in request:
                        doomed.set()
                    upstream.sendall(request)
                upstream.shutdown(socket.SHUT_RDWR)

        threading.Thread(target=forward, daemon=True).start()
        with client, upstream, suppress(OSError):
            while reply := upstream.recv(1 << 20):
                if doomed.is_set():
                    self.lost += 1
                    self.meanwhile()
                    break
                client.sendall(reply)
            client.shutdown(socket.SHUT_RDWR)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
