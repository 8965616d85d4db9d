"""Loading configs: spellings, overrides and error messages."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import yaml

from nnlab.config import ConfigError, config_to_dict, dump_config, get_config_value, load_config
from nnlab.config.keys import list_all_keys

CLEAN = """\
# Café: a comment with an accent
repeats: 100
data:
  kind: parity
  bits: 6
architecture:
  - {unit: sigma_pi, size: 2}
  - {unit: sum, activation: tanh}
hyperparameters: {eta: 0.001, mu: 0}
"""


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        b"\xfe\xff" + CLEAN.encode("utf-16-be"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "  \n\n"),
        CLEAN.replace("bits: ", "bits:\t"),
        CLEAN.upper().encode(),
        f"---\n{CLEAN}---\n",
        CLEAN.replace("sigma_pi", "Sigma-Pi"),
        CLEAN.replace("unit: sum, activation: tanh", "unit: tanh"),
        CLEAN.replace("{unit: sum, activation: tanh}", "tanh"),
        CLEAN.replace("eta: 0.001, mu", "η: 1e-3, μ"),
        CLEAN.replace("eta: 0.001, mu", "'eta': '.001', µ"),
        CLEAN.replace("100", "1e2"),
        CLEAN.replace("  bits: 6", "  <<: {bits: 6, kind: circle}"),
        CLEAN + "optimizer: gradient_descent\ninit:\ntraining: {noise: null, prune: off}",
    ],
)
def test_equivalent_spellings_load_same_experiment(load_text, content):
    assert load_text(content).experiment == load_text(CLEAN).experiment


@pytest.mark.parametrize("text", ["no", "010", "3e563", "1e3", "null", "1:30", "2024-01-02", "~"])
def test_dump_preserves_ambiguous_text(load_text, text):
    experiment = load_text(f"data:\n  kind: table\n  path: a.csv\n  target: {text}").experiment
    assert experiment.data.target == text
    assert yaml.safe_load(dump_config(experiment))["data"]["target"] == text
    assert load_text(dump_config(experiment)).experiment == experiment


def test_dump_matches_plain_yaml_and_reloads(load_text):
    experiment = load_text("""
name: 010
data: {kind: table, path: ü.csv, target: [a, b], missing: -999, types: {Zip Code: category}}
architecture: [{unit: sigma_pi, size: 2, terms: [[0], [1, 2]]}, linear]
hyperparameters: {γ: 1e-7, ε: 1e-5}
training: {update: 8, restart: yes, stages: [{epochs: 3, classes: [1, no]}]}
sweep:
  grid: {γ: [0, 1e-20], eta: {low: 1e-3, high: 1}, training.noise: [null, {weights: 1e-2}]}
""").experiment
    assert (experiment.name, experiment.data.missing) == ("010", "-999")
    assert experiment.training.stages[0].classes == ["1", "no"]
    assert yaml.safe_load(dump_config(experiment)) == config_to_dict(experiment)
    assert load_text(dump_config(experiment)).experiment == experiment
    assert type(experiment).model_validate(config_to_dict(experiment)) == experiment


def test_paths_resolve_against_file_or_working_directory(tmp_path, monkeypatch):
    for name in ("configs", "elsewhere"):
        (tmp_path / name).mkdir()
    (tmp_path / "configs/my.run.yaml").write_text("data: {kind: arrays, path: ../d.npz}")
    monkeypatch.chdir(tmp_path / "elsewhere")
    overrides = ["init.kind=file", "init.path=w: #1.npz"]
    experiment = load_config("../configs/my.run.yaml", overrides).experiment
    assert (experiment.name, experiment.data.path) == ("my.run", tmp_path / "d.npz")
    assert experiment.init.path == tmp_path / "elsewhere/w: #1.npz"
    mapped = load_config({"data": {"kind": "arrays", "path": Path("d.npz")}}).experiment
    assert mapped.data.path == tmp_path / "elsewhere/d.npz"


@pytest.mark.parametrize(
    ("override", "key", "value"),
    [
        ("γ=1e-3", "hyperparameters.gamma", 0.001),
        ("Hyperparameters.η = 2", "eta", 2.0),
        ("architecture.0.size=7", "architecture.0.size", 7),
        ("architecture[1].activation=linear", "architecture.1.activation", "linear"),
        ("architecture.1.unit=sigmoid", "architecture.1.activation", "sigmoid"),
        ("architecture.0.orders=[1,3]", "architecture.0.orders", [1, 3]),
        ("architecture=[linear]", "architecture.0.activation", "linear"),
        ("training.noise.weights=.5", "training.noise.weights", 0.5),
        ("training={epochs: 5}", "training.epochs", 5),
        ("repeats=null", "repeats", 1),
        ("name=007", "name", "007"),
        ("name=a=b", "name", "a=b"),
    ],
)
def test_override_sets_typed_value(load_text, override, key, value):
    actual = get_config_value(load_text(CLEAN, override).experiment, key)
    assert (actual, type(actual)) == (value, type(value))


def test_override_expands_shorthand(load_text):
    text = "optimizer: lbfgs\narchitecture: [tanh]"
    overrides = "optimizer.memory=3", "data.bits=2", "architecture.0.activation=linear"
    actual = load_text(text, *overrides).experiment
    assert (actual.optimizer.kind, actual.optimizer.memory, actual.data.bits) == ("lbfgs", 3, 2)
    assert actual.architecture[0].activation == "linear"


def test_override_changes_one_alias_only(load_text):
    config = load_text("architecture: [&h {size: 3}, *h, sum]", "architecture.1.size=5")
    assert [layer.size for layer in config.experiment.architecture] == [3, 5, None]


def test_mapping_source_accepts_numpy_values():
    source = {"data": "parity", "seed": np.int64(3), "sweep": {"grid": {"γ": np.array([0, 0.1])}}}
    config = pickle.loads(pickle.dumps(load_config(source, {"training.shuffle": False})))
    assert (config.experiment.seed, config.experiment.training.shuffle) == (3, False)
    assert config.experiment.sweep.grid == {"hyperparameters.gamma": [0, 0.1]}
    assert load_config(config_to_dict(config.experiment)).experiment == config.experiment


def test_all_errors_are_reported_with_line_and_suggestion(get_error_message):
    lines = get_error_message(
        "data: {kind: parity, bit: 6}\nerror: crossentropy\nrepeats: 1\nrepeats: 2\n"
        "optimizer: lbfgs\nhyperparameters:\n  alpha: 0.9\n  gamma: -1",
        "training.epoch=3",
    ).splitlines()
    expected = [
        "6 errors",
        "trial.yaml, line 1: data.bit: unknown key. Did you mean bits?",
        "line 2: error: unknown loss function 'crossentropy'. Did you mean cross_entropy?",
        "line 4: repeats: given twice (first on line 3)",
        "line 7: hyperparameters.alpha: has no effect",
        "line 8: hyperparameters.gamma: must be at least 0",
        "the command line: training.epoch: unknown key. Did you mean epochs?",
    ]
    for line, fragment in zip(lines, expected, strict=True):
        assert fragment in line


EXPONENTIAL_ALIASES = "a0: &a0 [x, x]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(9)
)
DEEP_ALIASES = "a0: &a0 x\n" + "".join(
    f"a{i + 1}: &a{i + 1} {'[' * 25}*a{i}{']' * 25}\n" for i in range(60)
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (b"", "data: is required"),
        (b"a,b\n1,2\n", "not an experiment"),
        (CLEAN.encode("cp1252"), "UTF-8"),
        ("data:\n\tkind: parity", "line 2: YAML cannot be indented with tabs"),
        ("```yaml\ndata: parity\n```", "is Markdown"),
        ("name:\xa0a\ndata: parity", "line 1 has a no-break space"),
        ("data: {kind: parity\nrepeats: 2", "from line 1"),
        ('data: {kind: arrays, path: "C:\\Users"}', "single quotes"),
        ("data: {kind: parity, bits:4}", "a space after the colon"),
        ("data: parity\n---\ndata: circle", "line 3: a second document"),
        ("data: {path: a.csv}", "data.kind: is required"),
        ("data: table", "data.target: is required"),
        ("data: {kind: parity, path: a}", "this kind of data has no such key"),
        ("data: {kind: parity, bits: 60}", "at most 22; got 60"),
        ("repeats: 1e9", "at most 1,000,000"),
        ("repeats: 2.5", "an integer"),
        ("repeats: 1,000", "like 1000"),
        ("hyperparameters: {eta: 0,1}", "decimal point"),
        ("hyperparameters: {eta: .nan, gamma: 1e999}", "2 errors"),
        ("hyperparameters: {eta: 1, η: 2}", "given twice"),
        ("hyperparameters: {l2: 0.9}", "Did you mean hyperparameters.gamma?"),
        ("patience: 3", "Did you mean training.patience?"),
        ("training: {update: 0}", "at least 1"),
        ("name: !!python/name:os.getcwd", "is not supported"),
        ("name: &self [*self]", "no earlier anchor"),
        ('"\\e[31m": 1', "\\x1b[31m"),
        (EXPONENTIAL_ALIASES, "at most 200,000 values"),
        (DEEP_ALIASES, "nested more than"),
        ("name: " + "[" * 100_000, "nest"),
        ("#" * 3_000_000, "at most 2,000,000 bytes"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_invalid_file_reports_cause(get_error_message, text, expected):
    assert expected in get_error_message(text)


@pytest.mark.parametrize(
    ("override", "expected"),
    [
        ("epochs", "not KEY=VALUE"),
        ("epoch=3", "Did you mean epochs"),
        ("architecture.2.size=3", "index must be in [0, 1]"),
        ("architecture.size=3", "index must be in [0, 1]"),
        ("training.stages.0.epochs=3", "lists no training.stages"),
        ("architecture.0.orders=[1,", "architecture.0.orders: not valid YAML"),
        ("repeats.x=3", "must be an integer"),
    ],
)
def test_invalid_override_reports_cause(get_error_message, override, expected):
    assert expected in get_error_message(CLEAN, override)


def test_missing_file_error_names_path(tmp_path):
    with pytest.raises(ConfigError, match=r"none\.yaml: cannot read"):
        load_config(tmp_path / "none.yaml")


def test_arbitrary_values_raise_only_config_error():
    base = yaml.safe_load(CLEAN) | {"training": {"stages": [{"epochs": 1}]}}
    outcomes = set()
    for key in list_all_keys():
        for value in ("", "x", "-1", "true", "[]", "{}", "[null]", "[[1]]", "{a: 1}", "{low: 1}"):
            for prefix in ("", "sweep.grid."):
                try:
                    outcomes.add(type(load_config(base, [f"{prefix}{key}={value}"])).__name__)
                except ConfigError:
                    outcomes.add("ConfigError")
    assert outcomes == {"Config", "ConfigError"}


def test_create_error_locates_key_or_ancestor(load_text):
    config = load_text(CLEAN, "gamma=1")
    assert "line 5: data.bits: too many" in str(config.create_error("data.bits", "too many"))
    assert "line 7: architecture.0.orders" in str(config.create_error("architecture.0.orders", "x"))
    assert "the command line" in str(pickle.loads(pickle.dumps(config.create_error("γ", "x"))))
