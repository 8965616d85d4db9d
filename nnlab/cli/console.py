"""Results go to stdout; progress and messages go to stderr. User text is never read as markup."""

from rich.console import Console

from nnlab.report.formatting import StyledLines

stdout_console = Console(markup=False, emoji=False, highlight=False)
stderr_console = Console(markup=False, emoji=False, highlight=False, stderr=True)


def print_message(message: str, style: str = "", console: Console = stderr_console) -> None:
    """Print `message` without control characters, in a form that the console can encode."""
    lines = StyledLines()
    lines.extend(message.split("\n"), style)
    console.print(lines, soft_wrap=True)
