"""The base class of all config sections."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

PositiveInteger = Annotated[int, Field(ge=1)]
IndexList = Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=1)]


class Section(BaseModel):
    """A mapping with fixed keys. A field left as None is filled in once the data is known.

    A new key needs only a field with a description: validation, overrides, sweeps, the reference
    and the JSON Schema follow from its annotation. Rules across keys are in `config/rules`.
    """

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=False,
        defer_build=True,
    )
