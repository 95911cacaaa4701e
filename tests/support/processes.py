"""Commands that keep running while a test or a demo does other things."""

import json
import re
import signal
import subprocess
import tempfile
import urllib.request

from support.valkey import wait_until


class Running:
    """Its output goes to files, so that it never blocks. Use it in a `with` block."""

    def __init__(self, *command, **options):
        self._files = [tempfile.NamedTemporaryFile("w+") for _ in range(2)]  # noqa: SIM115
        self.process = subprocess.Popen(
            list(map(str, command)), stdout=self._files[0], stderr=self._files[1], **options
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        for file in self._files:
            file.close()

    def _read(self, index):
        with open(self._files[index].name) as file:
            return file.read()

    @property
    def stdout(self):
        return self._read(0)

    @property
    def stderr(self):
        return self._read(1)

    def wait_for(self, condition, what, seconds=60):
        """Fails early if the process ends first."""

        def holds():
            has_ended = self.process.poll() is not None
            if condition():
                return True
            assert not has_ended, f"it ended before {what}: {self.stderr}"

        wait_until(holds, what, seconds)

    def get(self, path):
        """From the server that it announced."""
        self.wait_for(lambda: "Serving" in self.stderr, "it listens")
        origin = re.search(r"Serving (http://[^/]+)", self.stderr)[1]
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(origin + path, timeout=30) as reply:
            return reply.read().decode()

    def metrics(self):
        self.wait_for(lambda: self.get("/metrics"), "it has metrics")
        lines = [line for line in self.get("/metrics").splitlines() if not line.startswith("#")]
        return {name: float(value) for name, value in map(str.split, lines)}

    def kill(self):
        self.process.kill()
        self.process.wait()

    def wait(self, code=0):
        """Returns its last line of output as JSON, if that is JSON."""
        assert self.process.wait(timeout=120) == code, self.stderr
        last = self.stdout.rstrip().rpartition("\n")[2]
        return json.loads(last) if last.startswith("{") else None

    def stop(self, code=0):
        """Ctrl-C."""
        self.process.send_signal(signal.SIGINT)
        return self.wait(code)
