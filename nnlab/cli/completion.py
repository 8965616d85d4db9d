"""Shell completion of config keys, their values and example names."""

import click


def complete_override(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
    """Complete `KEY=`, and the value too where the key has a fixed set of names."""
    from nnlab.config.keys import get_short_keys, list_all_keys, list_value_names

    key, separator, _ = incomplete.partition("=")
    if separator:
        candidates = [f"{key}={value}" for value in list_value_names(key)]
    else:
        candidates = [f"{key}=" for key in (*get_short_keys(), *list_all_keys())]
    return [candidate for candidate in candidates if candidate.startswith(incomplete)]


def complete_example(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
    from nnlab.experiment.examples import list_example_names

    return [name for name in list_example_names() if name.startswith(incomplete)]
