"""The feed that reads only what is new: once under a bookmark, or by following."""

import json
from collections.abc import Generator, Mapping
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple

import msgspec

from beam_textstream.context import Context
from beam_textstream.framing.blocks import Block
from beam_textstream.incremental.checkpoint import checkpoints_from
from beam_textstream.incremental.following import Follower, Reached
from beam_textstream.line_reader.feed import Failure, Run
from beam_textstream.line_reader.recipe import Recipe
from beam_textstream.line_reader.state import (
    VERSION,
    built_otherwise,
    checked,
    version_of,
    with_checksum,
)
from beam_textstream.output.form import in_order


class _Place(NamedTuple):
    reached: Reached
    base: int


class IncrementalFeed:
    def __init__(self, recipe: Recipe) -> None:
        if tuple(recipe.shard) != (0, 1) or recipe.cuts_files:
            raise ValueError(
                "bookmark and follow keep one place in each file, so they go with neither shards "
                "nor shuffle; give each reader sources of its own"
            )
        self._recipe = recipe

    def start(self) -> _Place:
        follower = Follower(self._recipe.sources, Context(self._recipe.options))
        return _Place(follower.reached, follower.base)

    def runs(self, place: _Place) -> Generator[Run[_Place], None, None]:
        # Reading goes on after any failure, so a line that is too long must be read to its end.
        context = Context(self._recipe.options).with_options(dead_letters=True)
        follower = Follower(self._recipe.sources, context, place.reached.known(), place.base)
        form = self._recipe.form
        with closing(follower.batches()) as batches:
            for batch in batches:
                place = place._replace(reached=follower.reached)
                for block, elements, faults in in_order(batch, form, context):
                    if block is not None:
                        yield Run(partial(self._after, place, block), elements)
                    for fault in faults:
                        yield Run.to(_past(place, fault.offset or 0))._replace(
                            failure=Failure(fault, batch)
                        )
                yield Run.to(place)
        yield Run.to(place._replace(reached=follower.reached))

    def save(self, place: _Place) -> dict[str, Any]:
        fields = {
            "version": VERSION,
            **self._fingerprints(),
            "base": place.base,
            "checkpoints": 2,
            "files": json.loads(json.dumps(place.reached.known(), default=msgspec.structs.astuple)),
        }
        return with_checksum(fields)

    def load(self, state: Mapping[str, Any]) -> _Place:
        if version_of(state) != VERSION or "listing" in state:
            raise built_otherwise("options (bookmark, follow)")
        with checked(state):
            known = checkpoints_from(state["files"], state.get("checkpoints", 1))
            place = _Place(Reached(known), int(state["base"]))
        for name, fingerprint in self._fingerprints().items():
            if state.get(name) != fingerprint:
                raise built_otherwise(name)
        return place

    def _after(self, place: _Place, block: Block, used: int) -> _Place:
        is_one_each = self._recipe.options.output != "arrow"
        return _past(place, int(block.offset_array()[used - 1 if is_one_each else -1]))

    def _fingerprints(self) -> dict[str, Any]:
        recipe = self._recipe
        return {"sources": recipe.sources_fingerprint(), "options": recipe.options_fingerprint()}


def _past(place: _Place, offset: int) -> _Place:
    return place._replace(reached=place.reached.before(offset + 1))
