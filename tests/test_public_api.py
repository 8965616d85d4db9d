"""A snapshot of the public names and signatures. Changing one needs a changelog entry."""

import inspect

import pytest

import nnlab

SIGNATURES = {
    "train": "config=None, overrides=None, *, data=None, target=None, out=None, jobs=None, "
    "scheduler=None, checkpoint_seconds=10.0, save=True, **settings",
    "sweep": "config=None, overrides=None, *, grid=None, data=None, target=None, out=None, "
    "jobs=None, scheduler=None, checkpoint_seconds=10.0, **settings",
    "resume": "run, overrides=None, *, epochs=None, jobs=None, scheduler=None, "
    "checkpoint_seconds=10.0",
    "load": "path",
    "register": "name, thing",
    "Run.predict": "self, data, network=None, *, keep=(), interval=None",
    "Run.export": "self, file, network=None",
    "Run.summary": "self",
    "Optimizer.start": "self, task",
    "Optimizer.step": "self, task",
}
# Further parameters of these must have defaults.
LEADING_PARAMETERS = {
    "compare": ["runs"],
    "write_page": ["runs", "file"],
    "save_figures": ["runs", "folder"],
    "Activation": ["apply", "derivative", "low", "high"],
    "ErrorFunction": ["value", "derivative", "formula"],
}


def get_signature(dotted_name):
    """Return the signature without annotations. Reading them must not raise."""
    member = nnlab
    for name in dotted_name.split("."):
        member = getattr(member, name)
    parameters = inspect.signature(member).parameters.values()
    return inspect.Signature([each.replace(annotation=each.empty) for each in parameters])


def test_public_names_match_snapshot():
    functions = {"compare", "load", "register", "resume", "save_figures", "sweep", "train"}
    classes = {"Activation", "ErrorFunction", "InputError", "NnlabError", "Optimizer", "Run"}
    assert set(nnlab.__all__) == functions | classes | {
        "NnlabWarning",
        "Unit",
        "save_animation",
        "write_page",
    }
    assert all(getattr(nnlab, name).__doc__ for name in nnlab.__all__)


@pytest.mark.parametrize("name", SIGNATURES)
def test_signature_matches_snapshot(name):
    assert str(get_signature(name)) == f"({SIGNATURES[name]})"


@pytest.mark.parametrize(("name", "expected"), LEADING_PARAMETERS.items())
def test_leading_parameters_match_snapshot(name, expected):
    parameters = list(get_signature(name).parameters.values())
    assert [parameter.name for parameter in parameters[: len(expected)]] == expected
    for parameter in parameters[len(expected) :]:
        assert parameter.default is not parameter.empty or parameter.kind is parameter.VAR_KEYWORD


@pytest.mark.parametrize("class_name", ["Run", "Unit", "Optimizer"])
def test_method_annotations_resolve_without_lazy_imports(class_name):
    # Notebooks call inspect.signature, which evaluates annotations that may name pandas.
    methods = inspect.getmembers(getattr(nnlab, class_name), inspect.isfunction)
    assert methods
    for name, method in methods:
        assert inspect.signature(method).parameters or name.startswith("_")
