"""Dragoman's commands as real processes, with their logs in files."""

import contextlib
import itertools
import re
import subprocess
import sys

from support.redis_server import wait_until

DRAGOMAN = [sys.executable, "-m", "dragoman.cli"]


def run(*arguments, **options):
    command = [*DRAGOMAN, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", **options)


class Process(subprocess.Popen):
    def __init__(self, command, log_path, **options):
        self._log_path = log_path
        with log_path.open("w") as log:
            super().__init__(list(map(str, command)), stderr=log, **options)

    @property
    def log(self):
        return self._log_path.read_text()

    def logged(self, pattern):
        def found():
            alive = self.poll() is None
            match = re.search(pattern, self.log)
            assert match or alive, self.log
            return match

        return wait_until(found, 240)

    @property
    def address(self):
        return self.logged(r"gRPC on (\S+)\n")[1]


class Processes(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self._folder = folder
        self._logs = (folder / f"process-{number}.log" for number in itertools.count())

    def start(self, *command, **options):
        process = self.enter_context(Process(command, next(self._logs), **options))
        self.callback(process.kill)
        return process

    def logs(self):
        return "".join(path.read_text() for path in self._folder.glob("process-*.log"))

    def dragoman(self, command, *arguments, **options):
        flags = ["--metrics-port"] + ([] if command == "worker" else ["--port"])
        ports = [word for flag in flags if flag not in arguments for word in (flag, 0)]
        return self.start(*DRAGOMAN, command, *ports, *arguments, **options)
