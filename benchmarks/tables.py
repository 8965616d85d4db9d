"""Score nnlab's default model on tables, beside untuned CatBoost.

    python tables.py DIRECTORY [TABLE ...] [--command sweep]

DIRECTORY holds CSV files whose column to predict is named `target`.

Each table is split 70/30. Both tools get the training rows as a file and predict the test rows.
The loss is the RMSE for regression and the root Brier score for classification. Ratios to CatBoost
are clipped to [0.5, 2] before the geometric mean, so that one noise-free table cannot decide it.
Times are whole processes, with an empty kernel cache for each table.
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from timing import print_header, print_row

CATBOOST_SCRIPT = """
import catboost, pandas as pd
train = pd.read_csv("train.csv", keep_default_na=False, na_values=[""])
test = pd.read_csv("test.csv", keep_default_na=False, na_values=[""])
target = train.pop("target")
categories = list(train.select_dtypes(exclude="number"))
for frame in (train, test):
    frame[categories] = frame[categories].fillna("NA").astype(str)
options = dict(cat_features=categories, verbose=0, allow_writing_files=False)
if pd.api.types.is_numeric_dtype(target):
    model = catboost.CatBoostRegressor(**options).fit(train, target)
    output = pd.DataFrame({"prediction": model.predict(test)})
else:
    model = catboost.CatBoostClassifier(**options).fit(train, target.to_numpy(object))
    output = pd.DataFrame(model.predict_proba(test), columns=model.classes_).add_prefix("p_")
print(output.to_csv(index=False))
"""


def run_command(*arguments, cwd):
    environment = os.environ | {"NNLAB_CACHE": str(cwd / "cache")}
    process = subprocess.run(arguments, cwd=cwd, env=environment, capture_output=True, text=True)
    if process.returncode:
        sys.exit(f"{arguments[:2]} exited {process.returncode}: {process.stderr.strip()[-300:]}")
    return process.stdout


def predict_with_nnlab(directory, is_regression, command):
    task = ["data.task=regression"] if is_regression else []
    config = run_command("nnlab", "init", "train.csv", "--target", "target", *task, cwd=directory)
    (directory / "config.yaml").write_text(config)
    run_command("nnlab", command, "config.yaml", "data.test=0", "--out", "run", cwd=directory)
    return run_command("nnlab", "predict", "run", "test.csv", cwd=directory)


def predict_with_catboost(directory, *_):
    return run_command(sys.executable, "-c", CATBOOST_SCRIPT, cwd=directory)


def compute_loss(predictions, target):
    if pd.api.types.is_numeric_dtype(target):
        return np.sqrt(np.mean((predictions["prediction"].to_numpy() - target.to_numpy()) ** 2))
    probabilities = predictions.filter(regex="^p_")
    one_hot = ("p_" + target).to_numpy()[:, None] == probabilities.columns.to_numpy()
    return np.sqrt(((probabilities.to_numpy() - one_hot) ** 2).sum(1).mean())


def score_table(path, command):
    frame = pd.read_csv(path, keep_default_na=False, na_values=[""])
    is_regression = pd.api.types.is_numeric_dtype(frame["target"])
    strata = None if is_regression else frame["target"]
    train, test = train_test_split(frame, test_size=0.3, random_state=0, stratify=strata)
    row = {"table": path.stem}
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        train.to_csv(directory / "train.csv", index=False)
        test.drop(columns="target").to_csv(directory / "test.csv", index=False)
        for tool, predict in [("nnlab", predict_with_nnlab), ("catboost", predict_with_catboost)]:
            start = time.perf_counter()
            output = predict(directory, is_regression, command)
            row[f"{tool}_seconds"] = time.perf_counter() - start
            row[tool] = compute_loss(pd.read_csv(io.StringIO(output)), test["target"])
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--command", choices=["train", "sweep"], default="train")
    options = parser.parse_args()
    paths = [options.directory / f"{name}.csv" for name in options.tables]
    paths = paths or sorted(options.directory.glob("*.csv"))
    results = pd.DataFrame([score_table(path, options.command) for path in paths])
    results["ratio"] = results["nnlab"] / results["catboost"]
    print_header("Table", "nnlab loss", "CatBoost loss", "Ratio", "nnlab s", "CatBoost s")
    for row in results.itertuples():
        print_row(
            row.table,
            f"{row.nnlab:#.4g}" if row.nnlab < 1000 else f"{row.nnlab:,.0f}",
            f"{row.catboost:#.4g}" if row.catboost < 1000 else f"{row.catboost:,.0f}",
            f"{row.ratio:.2f}",
            f"{row.nnlab_seconds:.1f}",
            f"{row.catboost_seconds:.1f}",
        )
    mean_ratio = np.exp(np.log(results["ratio"].clip(0.5, 2)).mean())
    seconds = [f"{results[f'{tool}_seconds'].sum():.0f}" for tool in ("nnlab", "catboost")]
    print_row("All", "", "", f"{mean_ratio:.3f}", *seconds)


if __name__ == "__main__":
    main()
