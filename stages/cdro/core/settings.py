"""Declaring a setting. Each package has its own in its settings.py, and config/ collects them."""

from typing import Annotated, Any

from pydantic import Field

Count = Annotated[int, Field(gt=0, strict=True)]
Seed = Annotated[int, Field(ge=0, lt=2**32, strict=True)]
Positive = Annotated[float, Field(gt=0, strict=True)]
NonNegative = Annotated[float, Field(ge=0, strict=True)]
Share = Annotated[float, Field(ge=0, le=1, strict=True)]


def setting(about: str, default: Any = ..., needs: str = "", **options: Any) -> Any:
    """A field that users can set. Other fields of a section are derived by config/resolve.py.

    `about` is its comment in params.yaml. `default` holds where no preset gives a value. `needs`
    names one of the conditions in config/conditions.py: without it, the setting is refused.
    """
    return Field(default, description=about, json_schema_extra={"needs": needs}, **options)
