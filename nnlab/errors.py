"""Exceptions that the CLI reports without a traceback, and the API's warning category."""


class NnlabError(Exception):
    """An error whose message states the cause and the remedy."""

    exit_status = 1

    def __reduce__(self) -> tuple[type, tuple[str]]:
        """Pickle only the message and exit status, since subclass constructors differ."""
        base_class = InputError if isinstance(self, InputError) else NnlabError
        return base_class, (str(self),)


class InputError(NnlabError):
    """An invalid config, data file, run directory or argument."""

    exit_status = 2


class NnlabWarning(UserWarning):
    """What the Python API reports where the CLI prints a warning."""


class MissingExtraError(InputError):
    """A feature requires an optional dependency that is not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f"{feature} needs the '{extra}' extra. "
            f"In nnlab's checkout, run: pip install '.[{extra}]'"
        )
