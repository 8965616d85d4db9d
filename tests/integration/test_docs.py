"""The examples in the manual and the shipped configs run, shortened."""

import re
import runpy
import shlex
import shutil
from pathlib import Path
from string import Template

import pytest
import yaml

ROOT = Path(__file__).parents[2]
ON_REAL_DATA = r"\$|runs/(tangent|shared|pose|eyes|person)"


@pytest.fixture(autouse=True)
def copy_shipped_files(isolated_directory, monkeypatch):
    for directory in ("configs", "datasets"):
        shutil.copytree(ROOT / directory, directory)
    monkeypatch.setenv("NNLAB_BACKEND", "numpy")


def read_code_blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    blocks = re.findall(rf"```{language}\n(.*?)```", text, re.S)
    assert blocks
    return blocks


def run_commands(invoke_cli, lines, extra_overrides):
    """Run the lines that call nnlab, with `extra_overrides` by subcommand. All must succeed."""
    calls = [line.partition(" > ") for line in lines if line.startswith("nnlab ")]
    assert calls
    for command, _, file in calls:
        name, *arguments = shlex.split(command, comments=True)[1:]
        result = invoke_cli(name, *arguments, *extra_overrides.get(name, []))
        assert result.exit_code == 0, (command, result.output)
        # `report` names an unreadable run on stderr, and still exits with 0.
        assert "damaged" not in result.stderr, command
        if name == "init" and "--out" in arguments:
            assert Path(arguments[arguments.index("--out") + 1]).stat().st_size, command
        else:
            assert result.stdout, command
        if file:
            Path(file).write_text(result.stdout, encoding="utf-8")


def read_result_commands():
    text = "".join(read_code_blocks("results.md", "console")).replace("\\\n", "")
    return re.findall(r"^\$ (.*)", text, re.M)


@pytest.mark.parametrize("page", ["../README.md", "tutorial.md", "commands.md", "sweeps.md"])
def test_documented_commands_run(invoke_cli, page):
    run_commands(
        invoke_cli,
        "".join(read_code_blocks(page, "sh")).splitlines(),
        {"sweep": ["training.epochs=2"]},
    )


def test_documented_report_commands_run(invoke_cli):
    for name, gamma in [("a", 0), ("b", 1)]:
        short = ["repeats=3", "training.epochs=2", f"gamma={gamma}"]
        assert (
            invoke_cli("train", "configs/loans.yaml", *short, "--out", f"runs/{name}").exit_code
            == 0
        )
    run_commands(invoke_cli, read_code_blocks("reports.md", "sh")[0].splitlines(), {})


def test_readme_output_matches_parity_run(invoke_cli):
    documented = read_code_blocks("../README.md", "text")[0].splitlines()
    printed = invoke_cli("train", "configs/parity.yaml").stdout.splitlines()
    assert printed[:4] == documented[:4]
    assert printed[-2].startswith("Solved 100 of 100")


@pytest.mark.parametrize("name", sorted(path.name for path in (ROOT / "configs").glob("*.yaml")))
def test_shipped_config_trains_and_sweeps(run_to_completion, name):
    values = yaml.safe_load(Path("configs", name).read_text(encoding="utf-8"))
    short = ["repeats=2", f"training.epochs={201 if name == 'incremental.yaml' else 2}"]
    if values["data"]["kind"] == "faces":
        short += ["data.kind=drawn_faces", "data.patterns=160"]
    if name.startswith("vowels"):
        rows = [f"{n},{'train' if n < 12 else 'test'},s{n % 3},{n % 3 + 0.1}\n" for n in range(15)]
        Path("speech.csv").write_text("utterance,split,speaker,c1\n" + "".join(rows * 7))
        short.append("data.path=speech.csv")
    assert len(run_to_completion("train", f"configs/{name}", *short).results) == 2
    if "sweep" in values:
        assert run_to_completion("sweep", f"configs/{name}", *short).sweep["best"].sum() == 1


def test_result_commands_run_on_generated_data(invoke_cli):
    runpy.run_path("datasets/make_loans.py")["write_loans"](Path("fresh"), 1)
    # The plain sweeps are those of the test above.
    lines = [
        line
        for line in read_result_commands()
        if not re.search(rf"{ON_REAL_DATA}|sweep \S+$", line)
    ]
    short = ["repeats=3", "training.epochs=2"]
    run_commands(invoke_cli, lines, {"train": short, "sweep": ["repeats=1"]})


def test_result_commands_run_on_real_data(invoke_cli, shared_data):
    variables = runpy.run_path(ROOT / "benchmarks" / "results.py")["create_environment"](
        shared_data
    )
    lines = [line for line in read_result_commands() if re.search(ON_REAL_DATA, line)]
    lines = [Template(line).safe_substitute(variables) for line in lines]
    run_commands(
        invoke_cli, lines, dict.fromkeys(("train", "sweep"), ("repeats=1", "training.epochs=1"))
    )


def test_documented_grid_has_sixteen_settings(run_to_completion):
    Path("job.yaml").write_text(read_code_blocks("sweeps.md", "yaml")[0], encoding="utf-8")
    assert (
        len(run_to_completion("sweep", "job.yaml", "training.epochs=1", "sweep.folds=2").sweep)
        == 16
    )


def test_documented_python_example_runs(capsys):
    exec(read_code_blocks("api.md", "python")[0], {})
    assert "Test accuracy" in capsys.readouterr().out
