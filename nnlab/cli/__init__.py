"""The `nnlab` command. Each subcommand imports what it needs only when it runs."""

import gc
import io
import os
import signal
import sys
from typing import Any

import click

from nnlab.cli import check, export, init, predict, report, resume, sweep, trace, train
from nnlab.cli.options import RESUMABLE_RUN_KEY
from nnlab.errors import NnlabError
from nnlab.version import __version__

EXIT_STATUS_INTERRUPTED = 130


class _CommandGroup(click.Group):
    """Lists commands in the order of use, and reports expected errors without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except NnlabError as error:
            message, exit_status = f"Error: {error}", error.exit_status
        except MemoryError:
            message, exit_status = "Error: out of memory. Use fewer patterns, weights or --jobs.", 1
        except BrokenPipeError:
            raise  # Click exits silently, as `| head` expects.
        except OSError as error:
            message, exit_status = f"Error: {error}", 1
        except KeyboardInterrupt:
            message, exit_status = "Interrupted.", EXIT_STATUS_INTERRUPTED
        from nnlab.cli.console import print_message

        print_message(message, "red")
        if RESUMABLE_RUN_KEY in ctx.meta:
            print_message(f"To go on: nnlab resume {ctx.meta[RESUMABLE_RUN_KEY]}")
        ctx.exit(exit_status)


@click.group("nnlab", cls=_CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="nnlab")
def commands() -> None:
    """Train small neural networks by the thousand, and see which differences are real.

    \b
    Start with:
      nnlab init --example parity > parity.yaml
      nnlab train parity.yaml
    """


for _module in (init, check, trace, train, sweep, report, predict, resume, export):
    commands.add_command(_module.command)


def main() -> None:
    """Configure the process, and run the command line."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # SIGTERM from a batch scheduler writes the same checkpoint as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Parallelism is by process, and BLAS threads would busy-wait while NumPy is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Otherwise pydantic reads the metadata of every installed package, to find its own plugins.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # Imports allocate many objects and no garbage, so collections only slow start-up and exit.
    gc.set_threshold(100_000)
    try:
        commands()
    finally:
        gc.freeze()
