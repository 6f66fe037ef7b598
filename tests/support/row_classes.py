"""Classes that a worker in another process can import."""

import dataclasses
from typing import NamedTuple


class Inner(NamedTuple):
    n: int


class Outer(NamedTuple):
    name: str
    at: Inner


@dataclasses.dataclass
class Record:
    name: str
    at: Inner


def names(row):
    return " ".join(type(each).__name__ for each in (row, getattr(row, "at", None)) if each)
