"""Finds a schema's columns among those of a file."""

import functools
import re
import unicodedata
from collections import defaultdict


@functools.lru_cache(maxsize=64)
def columns_named(names: tuple[str, ...], columns: tuple[str, ...]) -> list[list[int]]:
    """Returns, for each name, the columns that go by it. Exact matches hide the others."""
    exact: dict[str, list[int]] = {name: [] for name in names}
    near = defaultdict[str, list[int]](list)
    for index, column in enumerate(columns):
        (exact[column] if column in exact else near[_fold(column)]).append(index)
    return [exact[name] or near.get(_fold(name), []) for name in names]


def _fold(name: str) -> str:
    """Returns what is left of a name when the differences that do not count are gone."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name).strip().casefold())
