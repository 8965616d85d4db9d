"""Wall-clock timing of whole commands, and Markdown table output."""

import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

# These variables pin OpenBLAS to an old kernel on some machines; both sides run without them.
ENV = {k: v for k, v in os.environ.items() if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}


class CommandResult(NamedTuple):
    seconds: float
    megabytes: float  # peak resident memory of its largest process
    stdout: str


def time_command(*command, **environment):
    with tempfile.TemporaryFile("w+") as stdout_file, tempfile.TemporaryFile("w+") as stderr_file:
        start = time.perf_counter()
        arguments = [str(word) for word in command]
        process = subprocess.Popen(
            arguments, env=ENV | environment, stdout=stdout_file, stderr=stderr_file
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        stdout_file.seek(0)
        stderr_file.seek(0)
        if process.returncode:
            message = stderr_file.read()[-500:]
            sys.exit(f"{' '.join(arguments)} exited with {process.returncode}: {message}")
        return CommandResult(seconds, usage.ru_maxrss / 1024, stdout_file.read())


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print_row("---", *["--:"] * (len(cells) - 1))
