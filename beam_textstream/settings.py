"""Declares an option of the reader or an argument of a format."""

import dataclasses
from typing import Any


def setting(default: Any, help: str, **traits: Any) -> Any:
    """Returns a dataclass field. The command makes a flag of it, with this help."""
    return dataclasses.field(default=default, hash=False, metadata={"help": help, **traits})
