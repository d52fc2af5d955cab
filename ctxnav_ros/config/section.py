"""The base of every group of parameters."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """Rejects unknown names and NaN. A field's docstring is its help; its name has its unit."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )
