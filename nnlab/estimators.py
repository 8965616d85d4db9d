"""scikit-learn estimators. They train the same runs as `nnlab.train`, in memory."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd

from nnlab.api.observer import ApiObserver, issue_warning
from nnlab.api.run import Run
from nnlab.array_types import Array
from nnlab.config import load_config
from nnlab.data.in_memory import convert_in_memory_data
from nnlab.errors import InputError, MissingExtraError, NnlabError
from nnlab.execution.options import ExecutionOptions
from nnlab.experiment.train import run_training
from nnlab.model.predictor import Predictor
from nnlab.runs.writer import RunWriter

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise MissingExtraError("nnlab.estimators", "sklearn") from error

__all__ = ["NetworkClassifier", "NetworkRegressor"]

# The config key that each constructor parameter sets.
_KEY_BY_PARAMETER = {
    "hidden": "hidden",
    "optimizer": "optimizer",
    "learning_rate": "hyperparameters.eta",
    "gamma": "hyperparameters.gamma",
    "epochs": "training.epochs",
    "batch_size": "training.update",
    "repeats": "repeats",
}
_TARGET_COLUMN = "__target__"
_WEIGHT_COLUMN = "__weight__"


@contextmanager
def _raise_as_value_error() -> Iterator[None]:
    """scikit-learn's tools expect ValueError for invalid data and hyperparameters."""
    try:
        yield
    except InputError as error:
        raise ValueError(str(error)) from error


class _NetworkEstimator(BaseEstimator):
    def __init__(
        self,
        hidden: Sequence[int] | None = None,
        *,
        optimizer: str | None = None,
        learning_rate: float | None = None,
        gamma: float | None = None,
        epochs: int | None = None,
        batch_size: int | None = None,
        repeats: int | None = None,
        config: Mapping[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        """Set the hyperparameters. Each that is None takes the value of `config`, or the default.

        Args:
            hidden: The hidden layer sizes of the default model.
            optimizer: An optimizer's name, such as "adam" or "lbfgs".
            learning_rate: η.
            gamma: γ, the L2 penalty.
            epochs: The maximum number of epochs.
            batch_size: The number of samples in each update.
            repeats: The number of networks whose outputs are averaged.
            config: Any other settings, nested as in a config file.
            random_state: Seeds the weights, the shuffling and the validation split.
            n_jobs: The number of cores. None and -1 use all. Results do not depend on it.
        """
        self.hidden = hidden
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.gamma = gamma
        self.epochs = epochs
        self.batch_size = batch_size
        self.repeats = repeats
        self.config = config
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _validate_inputs(self, X: Any, *, reset: bool) -> pd.DataFrame:
        """Return `X` as a DataFrame with the training column names. Its dtypes are kept."""
        if isinstance(X, pd.DataFrame):
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            X = pd.DataFrame(
                validate_data(self, X, reset=reset, dtype=float, ensure_all_finite="allow-nan")
            )
        names = getattr(self, "feature_names_in_", [f"x{index}" for index in range(X.shape[1])])
        return X.set_axis(names, axis="columns").reset_index(drop=True)

    @_raise_as_value_error()
    def _train_run(
        self, inputs: pd.DataFrame, targets: pd.DataFrame, sample_weight: Any, task: str
    ) -> Run:
        check_consistent_length(inputs, targets, sample_weight)
        if len(inputs) < 2:
            raise ValueError(f"fit needs at least 2 samples; got n_samples={len(inputs)}.")
        frame = pd.concat([inputs, targets], axis="columns")
        overrides = self._collect_overrides() | {"data.task": task}
        # Declared types keep a numeric column from being dropped as a row number or an id.
        user_data = (self.config or {}).get("data", {})
        numeric_names = inputs.select_dtypes("number").columns
        overrides["data.types"] = dict.fromkeys(numeric_names, "number") | user_data.get(
            "types", {}
        )
        if sample_weight is not None:
            frame[_WEIGHT_COLUMN] = _validate_sample_weight(sample_weight)
            overrides["data.weight"] = _WEIGHT_COLUMN

        data = convert_in_memory_data(frame, list(targets))
        overrides = data.overrides | {"data.path": "X"} | overrides
        config = load_config(self.config or {}, overrides)
        jobs = self.n_jobs if self.n_jobs and self.n_jobs > 0 else None
        with RunWriter.create_in_memory() as writer, ApiObserver() as observer:
            dataset = data.load(config.experiment.data)
            for message in [*config.messages, *dataset.column_warnings.values()]:
                observer.on_warning(message)
            run_training(config, ExecutionOptions(jobs=jobs, observer=observer), writer, dataset)
        run = Run(writer.storage)
        if run.status == "failed":
            raise NnlabError("fit failed: every network diverged. Lower learning_rate.")
        return run

    def _collect_overrides(self) -> dict[str, Any]:
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(np.iinfo(np.int32).max)
        # The caller holds out the test data.
        overrides = {"seed": seed, "data.seed": seed, "data.test": 0}
        for parameter, key in _KEY_BY_PARAMETER.items():
            if (value := getattr(self, parameter)) is not None:
                overrides[key] = value
        sets_step = self.learning_rate is not None or self.batch_size is not None
        if sets_step and self.optimizer is None and "optimizer" not in (self.config or {}):
            # These tune the default model. In a config, they would select gradient descent.
            overrides["optimizer"] = "adam"
        return overrides

    @_raise_as_value_error()
    def _predict_columns(self, X: Any) -> dict[str, Any]:
        """Return the columns that `nnlab predict` writes."""
        check_is_fitted(self, "run_")
        predictor = Predictor.from_run(self.run_)
        # In float32, rounding would make a row's prediction depend on its position in X.
        predictor = replace(predictor, weights=predictor.weights.astype(float))
        prediction = predictor.predict(self._validate_inputs(X, reset=False))
        for message in prediction.warnings:
            issue_warning(message)
        return prediction.columns


def _validate_sample_weight(sample_weight: Any) -> Array:
    weights = check_array(sample_weight, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.ndim != 1:
        raise ValueError(f"sample_weight must have shape (n_samples,); got {weights.shape}.")
    if weights.min() < 0 or not weights.any():
        raise ValueError(
            "sample_weight must be non-negative, with at least one non-zero weight; "
            f"got values from {weights.min():g} to {weights.max():g}."
        )
    return weights


class NetworkClassifier(ClassifierMixin, _NetworkEstimator):
    """A classifier that trains nnlab's default model, or the network that `config` describes.

    Inputs need no preprocessing: a DataFrame may have text, categories, dates and missing values.

    Attributes:
        classes_: The labels, in the order of the columns of `predict_proba`.
        run_: The in-memory `nnlab.Run`. Its classes are the indices into `classes_`.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on `X` (n_samples, n_features) and the labels `y` (n_samples,)."""
        y = validate_data(self, y=y)
        inputs = self._validate_inputs(X, reset=True)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y must have at least 2 classes; got 1 class, {self.classes_[0]}.")
        targets = pd.DataFrame({_TARGET_COLUMN: labels})
        self.run_ = self._train_run(inputs, targets, sample_weight, "classification")
        return self

    def predict_proba(self, X: Any) -> Array:
        """Return the class probabilities, of shape (n_samples, n_classes)."""
        columns = self._predict_columns(X)
        return np.column_stack([columns[f"p_{index}"] for index in range(len(self.classes_))])

    def predict(self, X: Any) -> Array:
        """Return the labels, of shape (n_samples,)."""
        indices = self._predict_columns(X)["prediction"].astype(int)
        return self.classes_[indices]


class NetworkRegressor(RegressorMixin, _NetworkEstimator):
    """A regressor that trains nnlab's default model, or the network that `config` describes.

    Inputs and targets need no scaling, and a DataFrame may have text, categories, dates and
    missing values.

    Attributes:
        run_: The in-memory `nnlab.Run`.
    """

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on `X` (n_samples, n_features) and `y`, (n_samples,) or (n_samples, n_targets)."""
        y = validate_data(self, y=y, multi_output=True, y_numeric=True)
        inputs = self._validate_inputs(X, reset=True)
        self._target_shape = y.shape[1:]
        targets = pd.DataFrame(y, dtype=float).add_prefix(_TARGET_COLUMN)
        self.run_ = self._train_run(inputs, targets, sample_weight, "regression")
        return self

    def predict(self, X: Any) -> Array:
        """Return the predictions, with the shape that `y` had after its first axis."""
        columns = self._predict_columns(X)
        if "prediction" in columns:
            return columns["prediction"].reshape(-1, *self._target_shape)
        (target_count,) = self._target_shape
        return np.column_stack(
            [columns[f"prediction_{_TARGET_COLUMN}{index}"] for index in range(target_count)]
        )
