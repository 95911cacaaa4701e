"""Relays in front of a test's own server, which lose or forge replies."""

import socket
import threading
from contextlib import suppress


class Proxy:
    def __init__(self, server):
        self.server = server
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"valkey://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self.listener.accept()
                threading.Thread(target=self._relay, args=[client], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()


class LossyProxy(Proxy):
    """Passes on the first request that contains `marker`, and hangs up in place of its reply.

    `meanwhile` runs after the server has answered, and before the client finds out.
    """

    def __init__(self, server, marker, meanwhile=lambda: None):
        self.marker, self.meanwhile = marker, meanwhile
        self.lost = 0
        super().__init__(server)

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


def read_value(stream):
    """The bytes of one command or reply, or none at the end."""
    line = stream.readline()
    if line.startswith(b"*"):
        return line + b"".join(read_value(stream) for _ in range(int(line[1:])))
    if line.startswith(b"$") and int(line[1:]) >= 0:
        return line + stream.read(int(line[1:]) + 2)
    return line


class MeddlingProxy(Proxy):
    """Passes on one command at a time, unless `meddle(command)` returns an error to answer with."""

    def __init__(self, server, meddle):
        self.meddle = meddle
        super().__init__(server)

    def _relay(self, client):
        upstream = socket.create_connection(("127.0.0.1", self.server.port))
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        commands, replies = client.makefile("rb"), upstream.makefile("rb")
        with client, upstream, commands, replies, suppress(OSError):
            while command := read_value(commands):
                if error := self.meddle(command):
                    client.sendall(f"-{error}\r\n".encode())
                else:
                    upstream.sendall(command)
                    client.sendall(read_value(replies))
