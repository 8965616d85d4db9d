"""The keys of the `data` section that all kinds of data share."""

from typing import Literal

from pydantic import Field

from nnlab.config.schema.base import Section

TaskName = Literal["classification", "regression"]


class Data(Section):
    """The keys that every kind of data takes."""

    kind: str
    validation: float | None = Field(
        None,
        ge=0,
        lt=1,
        description="The fraction held out for early stopping. Default: 0.15; 0 for Boolean tasks "
        "and with training.folds.",
    )
    test: float | None = Field(
        None,
        ge=0,
        lt=1,
        description="The fraction held out for the final score. Default: 0.2; Boolean tasks 0.",
    )
    scale: Literal["auto", "robust", "standard", "none"] = Field(
        "auto",
        description="auto suits the data and the first layer; robust uses the median and the "
        "interquartile range, and clips softly; standard gives each input mean 0 and deviation 1; "
        "none leaves inputs and targets untouched.",
    )
    outliers: Literal["auto", "keep"] | None = Field(
        None,
        description="With scale auto or robust: auto limits the effect of outliers and heavy "
        "tails; keep uses every value as it is. Default: auto.",
    )
    duplicates: Literal["group", "independent"] | None = Field(
        None,
        description="group keeps copies of a pattern in one split and fold; independent treats "
        "them as separate patterns. Default: group.",
    )
    class_weights: Literal["balanced"] | dict[str, float] | None = Field(
        None,
        description="The weight of each class in the error: balanced gives all classes the same "
        "total, and a mapping such as {bad: 5} leaves other classes at 1.",
    )
    seed: int = Field(
        0,
        ge=0,
        lt=2**63,
        description="Seeds the splits and generated data, so runs with other seeds share them.",
    )
    targets: list[float] | None = Field(
        None,
        min_length=2,
        max_length=2,
        description="Class targets as [off, on], such as [0.1, 0.9] or [-1, 1]. "
        "Default: what suits the output.",
    )
    merge_validation: bool | None = Field(
        None, description="Train on the validation patterns too. Default: false."
    )
    train_size: int | None = Field(
        None, ge=1, description="Use only this many of the training patterns, stratified."
    )

    @property
    def dataset_task(self) -> Literal["classes", "values"] | None:
        """`task` as `Dataset` and run files spell it. None if the task is to be inferred."""
        task = getattr(self, "task", None)
        if task is None:
            return None
        return "classes" if task == "classification" else "values"
