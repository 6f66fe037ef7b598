"""Declares an option of the reader or an argument of a format."""

import dataclasses
from typing import Any


def setting(default: Any, help: str | None = None, **traits: Any) -> Any:
    """Returns a dataclass field. If it has help, the command makes a flag of it."""
    return dataclasses.field(default=default, hash=False, metadata={"help": help, **traits})
