"""run.json as typed records. A field's alias is its stored name."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from nnlab.runs.format import RunKind, RunStatus


class _Record(BaseModel):
    # Unknown keys are retained, so that resuming drops nothing that a later version wrote.
    model_config = ConfigDict(
        frozen=True,
        extra="allow",
        validate_by_name=True,
        serialize_by_alias=True,
        defer_build=True,
    )


def _stored_as(name: str, **options: Any) -> Any:
    return Field(validation_alias=name, serialization_alias=name, **options)


class DataMetadata(_Record):
    """The data that a run was trained on."""

    description: str
    is_generated: bool = _stored_as("generated")
    is_boolean: bool = _stored_as("boolean")
    task: Literal["classes", "values"]
    classes: list[str] | None
    target_names: list[str] | None = _stored_as("targets")
    input_names: list[str] | None = _stored_as("inputs")
    input_shape: tuple[int, ...]
    image_shape: tuple[int, ...] | None = _stored_as("picture")
    split_sizes: dict[str, int] = _stored_as("sizes")
    fingerprint: str
    split_fingerprints: dict[str, str]
    messages: list[str] = _stored_as("notes")
    init_fingerprint: str | None = None

    @model_validator(mode="after")
    def _check_splits(self) -> Self:
        if not self.split_sizes.get("train"):
            raise ValueError("sizes.train must be at least 1")
        if self.split_sizes.keys() != self.split_fingerprints.keys():
            raise ValueError("sizes and split_fingerprints must name the same splits")
        return self


class ResultSummary(_Record):
    """Totals over results.csv. The score dictionaries are keyed like its columns."""

    network_count: int = _stored_as("networks", ge=1)
    status_counts: dict[str, int] = _stored_as("statuses")
    weight_count: int | None = _stored_as("weights", default=None)  # None for a sweep
    means: dict[str, float] = {}  # over the networks that did not diverge
    baseline: dict[str, float] = {}
    linear_baseline: dict[str, float] = {}
    ensemble: dict[str, float] = {}
    threshold: float | None = None  # on the probability of the second of two classes
    costs: list[float] | None = None  # of misclassifying each class
    is_fold_ensemble: bool = _stored_as("fold_ensemble", default=False)


class SweepMetadata(_Record):
    """What a sweep compared, and what it selected."""

    keys: list[str]
    metric: str
    higher_is_better: bool
    rule: str
    fold_count: int = _stored_as("folds", ge=0)  # 0 without folds
    best_row: dict[str, Any] | None = _stored_as("best")  # of sweep.csv
    messages: list[str] = _stored_as("notes")


class Timings(_Record):
    seconds: float  # wall time, summed over resumes


class RunMetadata(_Record):
    """The contents of run.json. `backends`, `summary` and `sweep` are set when a run completes."""

    format_version: int = _stored_as("format")
    original_format: int | None = None  # set once a run of an earlier format has been resumed
    kind: RunKind
    status: RunStatus
    name: str
    created: str  # ISO 8601
    versions: dict[str, str]
    config_fingerprints: list[str]
    data: DataMetadata
    timings: Timings
    backends: list[str] = _stored_as("backend", default=[])
    summary: ResultSummary | None = None
    sweep: SweepMetadata | None = None

    @property
    def is_complete(self) -> bool:
        """Whether training reached its end, even if every network diverged."""
        return self.status in (RunStatus.FINISHED, RunStatus.FAILED)

    @property
    def initial_format_version(self) -> int:
        """The format that the run began with, whose release's defaults its config relies on."""
        return self.original_format or self.format_version

    @model_validator(mode="after")
    def _check_completion(self) -> Self:
        if self.is_complete and self.summary is None:
            raise ValueError("summary is missing")
        if self.is_complete and self.kind == RunKind.SWEEP and self.sweep is None:
            raise ValueError("sweep is missing")
        return self

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        """Validate the parsed file.

        Raises:
            ValueError: naming the first key that is missing or invalid.
        """
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            issue = error.errors()[0]
            key = ".".join(map(str, issue["loc"]))
            if issue["type"] == "missing":
                raise ValueError(f"{key} is missing") from error
            if issue["type"] == "value_error":
                raise ValueError(f"{key} {issue['ctx']['error']}".strip()) from error
            raise ValueError(f"{key}: {issue['msg']}; got {issue['input']!r:.60}") from error

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)
