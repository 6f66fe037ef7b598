"""Spreads work over the workers."""

import random
from typing import Any, TypeVar

import apache_beam as beam
from apache_beam.transforms.util import ReshufflePerKey

_T = TypeVar("_T")

Keyed = tuple[int, _T]


def keyed(work: _T) -> Keyed[_T]:
    return random.getrandbits(32), work


class Spread(beam.Reshuffle):
    """A `Reshuffle` of `keyed` elements, which spares the steps that add and remove the keys.

    Every step adds to the time that a job takes to start. Runners that have their own way to
    reshuffle still know it for one, as it keeps the URN.
    """

    def expand(self, pairs: beam.PCollection) -> Any:
        pairs.element_type = beam.typehints.KV[int, Any]
        return pairs | ReshufflePerKey()
