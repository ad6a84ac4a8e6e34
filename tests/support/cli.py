"""Run the anyspv command in a test: `done = run_cli("info", path, "--json")`, then `done.status`, `done.json`."""

import io
import json
import subprocess
import sys
from typing import NamedTuple
from unittest import mock

from anyspv.cli.main import run


class Finished(NamedTuple):
    status: int
    data: bytes  # standard output
    err: str

    @property
    def out(self):
        return self.data.decode()

    @property
    def json(self):
        return json.loads(self.data)


def run_cli(*arguments, stdin=b""):
    """Run in this process, which is quick. An exception that would have been a traceback fails the test."""
    streams = {
        name: io.TextIOWrapper(io.BytesIO(start), encoding="utf-8", write_through=True)
        for name, start in (("stdin", stdin), ("stdout", b""), ("stderr", b""))
    }
    with mock.patch.multiple(sys, **streams):
        status = run([str(argument) for argument in arguments])
    return Finished(status, streams["stdout"].buffer.getvalue(), streams["stderr"].buffer.getvalue().decode())


def run_cli_process(*arguments, stdin=b"", **options):
    """Run in a process of its own. `options` go to `subprocess.run`."""
    command = [sys.executable, "-m", "anyspv", *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, check=False, **options)
    return Finished(done.returncode, done.stdout, done.stderr.decode())
