"""Run the commands in docs/results.md again, and put their output in the page.

python benchmarks/results.py DATA
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "results.md"
BLOCK = re.compile(r"(?<=```console\n).*?(?=```)", re.S)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)", re.M)
# The page keeps only ranking tables and result lines.
RANKING = re.compile(r"^→|  verdict$", re.M)
RESULT = re.compile(r"^(?:Solved |Test |True |95% interval |.* with targets: ).*", re.M)


def extract_results(output):
    lines = []
    for paragraph in output.split("\n\n"):
        lines += paragraph.splitlines() if RANKING.search(paragraph) else RESULT.findall(paragraph)
    return "".join(line.rstrip() + "\n" for line in lines)


def create_environment(data):
    lists = {"train": "train", "validation": "test1", "test": "test2"}
    keys = [f"data.lists.{k}={data}/faces_lists/all_{v}.list" for k, v in lists.items()]
    return os.environ | {
        "FACES": " ".join([f"data.path={data}/faces", *keys]),
        "MNIST": f"data.kind=arrays data.path={data}/mnist_5k.npz",
        "DATA": str(data),
        "COLUMNS": "100",
    }


def rerun_block(block, directory, env):
    text = ""
    for command in COMMAND.findall(block):
        print(command, file=sys.stderr)
        result = subprocess.run(
            ["bash", "-ec", command], cwd=directory, env=env, capture_output=True, encoding="utf-8"
        )
        if result.returncode:
            sys.exit(result.stderr)
        # A saved run's output is shown by the later command that reads it.
        output = (
            "" if " --out " in command else extract_results(f"{result.stdout}\n\n{result.stderr}")
        )
        text += f"$ {command}\n{output}"
    return text


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    env = create_environment(Path(sys.argv[1]).resolve())
    with tempfile.TemporaryDirectory() as directory:
        for name in ("configs", "datasets"):
            Path(directory, name).symlink_to(ROOT / name)
        page = BLOCK.sub(
            lambda block: rerun_block(block[0], directory, env), PAGE.read_text("utf-8")
        )
    PAGE.write_text(page, "utf-8")
