"""Time the wide cases: CLI against the peer's process, and API against the peer's training."""

import shutil
import sys
import tempfile
from pathlib import Path

import yaml
from timing import print_header, print_row, time_command
from wide_cases import CASES, SIZES, create_config, write_data

PEER_NAMES = {"jax": "JAX", "conjugate_gradient": "SciPy on JAX", "": ""}
# The second call is the one timed, so that imports are excluded, as they are for the peers.
API_SCRIPT = """
import sys, time, nnlab
command, directory = sys.argv[1:]
for attempt in "12":
    start = time.perf_counter()
    if command == "predict":
        predictions = nnlab.load(directory + "/run").predict(directory + "/data.csv")
        predictions.to_csv(directory + "/out.csv")
    elif command == "report":
        nnlab.write_page([nnlab.load(directory + "/run")], directory + "/page.html")
    else:
        getattr(nnlab, command)(directory + "/job.yaml", out=directory + "/api" + attempt)
print(time.perf_counter() - start)
"""


def time_nnlab(case, directory):
    training_command = "sweep" if case.command == "sweep" else "train"
    # This also fills the cache of compiled code.
    time_command("nnlab", training_command, directory / "job.yaml", "--out", directory / "run")
    arguments = {
        "predict": (directory / "run", directory / "data.csv"),
        "report": (directory / "run", "--html", directory / "page.html"),
    }.get(case.command, (directory / "job.yaml", "--out", directory / "again"))
    command = time_command("nnlab", case.command, *arguments).seconds
    python = Path(shutil.which("nnlab")).with_name("python")
    return command, float(time_command(python, "-c", API_SCRIPT, case.command, directory).stdout)


def measure_case(name, size):
    case = CASES[name]
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        write_data(case, size, directory)
        (directory / "job.yaml").write_text(yaml.safe_dump(create_config(case, size)))
        nnlab_seconds = time_nnlab(case, directory)
        if not case.peer:
            return [f"{seconds:.2g} s" for seconds in nnlab_seconds]
        script = Path(__file__).with_name("wide_peers.py")
        for _ in range(2 if case.command == "predict" else 1):
            peer = time_command(sys.executable, script, name, size, directory)
    peer_seconds = peer.seconds, float(peer.stdout)
    return [f"{a:.2g} s, {b / a:.2g}x" for a, b in zip(nnlab_seconds, peer_seconds, strict=True)]


def print_table(names):
    print_header(
        "Case",
        "Peer",
        *(f"{size.title()}, {interface}" for size in SIZES for interface in ("CLI", "API")),
    )
    for name in names:
        peer = PEER_NAMES.get(CASES[name].peer, "scikit-learn")
        print_row(name, peer, *(cell for size in SIZES for cell in measure_case(name, size)))
