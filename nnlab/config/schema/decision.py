"""The `decision` section of an experiment file."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from nnlab.config.schema.base import Section


class Decision(Section):
    """The probability threshold between two classes, which `predict`, scores and ONNX all use."""

    metric: Literal["accuracy", "balanced_accuracy", "f1"] | None = Field(
        None, description="Select the threshold that is best for this metric, out of fold."
    )
    costs: dict[str, Annotated[float, Field(gt=0)]] | None = Field(
        None,
        description="The cost of misclassifying a row of each actual class; 1 if not listed. "
        "The threshold with the lowest cost is selected out of fold.",
    )
    threshold: float | None = Field(
        None,
        gt=0,
        lt=1,
        description="A fixed threshold on the probability of the second class.",
    )

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.metric is None and self.costs is None and self.threshold is None:
            raise ValueError("set metric, costs or threshold")
        if self.metric is not None and (self.costs is not None or self.threshold is not None):
            raise ValueError("metric selects the threshold, so it excludes costs and threshold")
        return self
