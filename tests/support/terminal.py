"""Types the manual's commands, against servers of its own in place of those that they name."""

import os
import re
import subprocess
from contextlib import ExitStack

from support.manual import ROOT
from support.processes import Running

ADDRESS = re.compile(r"\w+://[^\s\"'/]*|\b[\w.]+:\d{4,5}\b|bootstrap|--brokers|--config| -F| -b\S")
# Any other program, or these in another form, might reach a server that is not ours.
PROGRAM = re.compile(
    r"hexshift |\S+/demo\.sh$|tail |valkey-cli -p \d+ -c [A-Z]|curl http://127\.0\.0\.1:\d+/\S*$"
)
ASSIGNMENT = re.compile(r'(export )?(\w+=("[^"`(]*"|[^\s`(;]*) *)+')


class Terminal:
    """`server(name)` and `topic(name)` make what stands for a name, when it is first mentioned."""

    def __init__(self, hexshift, folder, server, topic):
        self.hexshift, self.folder, self.server, self.topic = hexshift, folder, server, topic
        self.environment = {"PATH": f"{hexshift.path.parent}{os.pathsep}{os.environ['PATH']}"}
        self.assignments, self.ours, self.origins = [], set(), {}
        self.background = ExitStack()

    def _own(self, address):
        self.ours.add(address)
        return address

    def _topic_flags(self, found):
        topic = self.topic(found[1])
        return f"-b {self._own(topic.broker.address)} -t {topic.name}"

    def localised(self, text):
        """With our servers' addresses. It refuses text that holds any other."""
        for pattern, replacement in [
            (r"-b \S+ -t ([\w-]+)", self._topic_flags),
            (r"(--from|-topic) ([a-z]\S*)", lambda f: f"{f[1]} {self.topic(f[2]).name}"),
            (r"(?<=-G )\w+", lambda found: f"{found[0]}-{self.folder.name}"),
            (r"(?:valkey|redis)://([\w-]+)", lambda found: self._own(self.server(found[1]).url)),
            (r"valkey-cli", lambda _: f"valkey-cli -p {self.server('localhost').port}"),
            (r"(?<=curl )localhost:(\d+)", lambda found: self._own(self.origins[found[1]])),
            (r"--listen \S+", "--listen 0"),
        ]:
            text = re.sub(pattern, replacement, text)
        others = set(ADDRESS.findall(text) + re.findall(r"(?<!\S)-b (\S+)", text)) - self.ours
        assert not others, f"no server of the test's stands for {others} in: {text}"
        return text

    def type(self, script):
        """Returns the output. A command must exit 0, unless its comment says `exits N`."""
        lines = script.replace("\\\n", "").splitlines()
        return "".join(self._type_line(line.strip()) for line in lines if line.strip())

    def _type_line(self, typed):
        line, comment = re.fullmatch(r"(.*?)(?:(?:^| +)#(.*))?", typed).groups("")
        line = self.localised(line.removesuffix(" &"))
        if not line or ASSIGNMENT.fullmatch(line):
            self.assignments.append(line)
            return ""
        line = self._shortened(line)
        for command in re.split(r" *(?:[|;&`]|\$\()+ *", re.sub(r"^(\w+=\S* )+", "", line)):
            assert PROGRAM.match(command), f"the tests cannot vouch for: {command}"
        if re.match(r"hexshift (watch|serve) ", line):
            return self._start(line)
        done = subprocess.run(
            self._shell(line),
            **self._surroundings,
            capture_output=True,
            text=True,
            input="",
            timeout=120,
        )
        code = re.search(r"exits (\d)", comment)
        assert done.returncode == (int(code[1]) if code else 0), f"{typed}\n{done.stderr}"
        return done.stdout

    @staticmethod
    def _shortened(line):
        """Nothing waits for more events, or for a soak."""
        line = re.sub(r"^(hexshift (consume .*(-t |\$TOPIC)|produce --from ).*)", r"\1 -e", line)
        line = re.sub(r"^(hexshift migrate run.*)", r"\1 --soak 0", line)
        line = re.sub(r"^(tail .*) -f ", r"\1 ", line)
        return re.sub(r"^make demo$", f"{ROOT}/examples/demo.sh", line)

    def _shell(self, line):
        return ["bash", "-euc", "\n".join([*self.assignments, line])]

    @property
    def _surroundings(self):
        return {"cwd": self.folder, "env": self.environment}

    def _start(self, line):
        """It takes any free port, which then stands for the default that its help names."""
        running = Running(*self._shell(f"exec {line} --listen 0"), **self._surroundings)
        self.background.enter_context(running).wait_for(
            lambda: "Serving" in running.stderr, "it listens"
        )
        default = re.search(r"127\.0\.0\.1:(\d+)", self.hexshift(line.split()[1], "-h").stdout)
        self.origins[default[1]] = re.search(r"Serving (http://[^/]+)", running.stderr)[1]
        self.background.callback(running.stop)
        return ""

    def __enter__(self):
        # Without it, curl takes an HTTP error for success.
        (self.folder / ".curlrc").write_text("fail\n")
        self.environment["CURL_HOME"] = str(self.folder)
        return self

    def __exit__(self, *_):
        self.background.close()
