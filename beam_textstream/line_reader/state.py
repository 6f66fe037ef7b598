"""The saved state of an epoch. docs/training.md describes the format."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any, NamedTuple

import msgspec

from beam_textstream.line_reader.config import digest
from beam_textstream.line_reader.listing import Outline, Sums
from beam_textstream.line_reader.work import (
    FilePosition,
    UnitRange,
    UnitRanges,
    Window,
    Work,
    share_out,
)
from beam_textstream.settings import check_count

VERSION = 2

_Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
_Flat = list[list[_Count | str | None]]


class _Saved(msgspec.Struct):
    sources: str
    options: dict[str, str]
    listing: tuple[_Count, str, str | None]
    generation: str
    shard: tuple[_Count, _Count]
    left: _Flat
    windows: list[tuple[_Flat, _Count, _Count]]


class State(NamedTuple):
    sources: str
    options: Mapping[str, str]
    listing: Outline
    generation: str  # The same for the states that one `reshard` made, and empty before any.
    shard: tuple[int, int]
    work: Work

    def to_json(self) -> dict[str, Any]:
        files, names, versions = self.listing
        fields = {
            "version": VERSION,
            "sources": self.sources,
            "options": dict(self.options),
            "listing": [files, _hex(names), versions and _hex(versions)],
            "generation": self.generation,
            "shard": list(self.shard),
            "left": _lists(self.work.left),
            "windows": [[_lists(w.unit_ranges), w.size, w.given] for w in self.work.windows],
        }
        return with_checksum(fields)

    @classmethod
    def from_json(cls, state: Mapping[str, Any]) -> "State":
        if version_of(state) != VERSION:
            raise ValueError(
                "a state of version 1 does not say what its shard has left; load it into a "
                "LineReader, and save that reader's state"
            )
        if "files" in state:
            raise built_otherwise("options (bookmark, follow)")
        with checked(state):
            saved = msgspec.convert(state, _Saved)
            (files, names, versions), (index, count) = saved.listing, saved.shard
            if not index < count:
                raise ValueError
            windows = (
                Window(_unit_ranges(each), size, given) for each, size, given in saved.windows
            )
            return cls(
                saved.sources,
                saved.options,
                Outline(files, _sums(names), None if versions is None else _sums(versions)),
                saved.generation,
                saved.shard,
                Work(_unit_ranges(saved.left), tuple(windows)),
            )


def with_checksum(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {**fields, "checksum": digest(fields)}


@contextmanager
def checked(state: Mapping[str, Any]) -> Iterator[None]:
    """Checks a state's checksum, and takes whatever goes wrong in parsing it for damage."""
    try:
        if with_checksum({name: state[name] for name in state if name != "checksum"}) != state:
            raise ValueError
        yield
    except (KeyError, TypeError, ValueError, msgspec.ValidationError):
        raise damaged("it does not match its checksum") from None


def version_of(state: object) -> int:
    if not isinstance(state, Mapping):
        raise damaged(f"it is a {type(state).__name__}, not what state_dict() returns")
    version = state.get("version")
    if type(version) is not int or version < 1:
        raise damaged(f"its version is {version!r}")
    if version > VERSION:
        raise ValueError(
            f"the state is from a later release (its version is {version}); upgrade beam-textstream"
        )
    return version


def damaged(how: str) -> ValueError:
    return ValueError(
        f"the state is damaged or was edited ({how}); load an earlier one, or start from the "
        "beginning"
    )


def built_otherwise(what: str) -> ValueError:
    return ValueError(
        f"the state was saved with different {what}; "
        "build the reader as it was built then, or start from the beginning"
    )


def reshard(saved: Iterable[Mapping[str, Any]], count: int) -> list[dict[str, Any]]:
    check_count("the number of shards", count, 1)
    if isinstance(saved, Mapping):
        raise TypeError("reshard takes a list of states, one for each shard")
    states = sorted(map(State.from_json, saved), key=lambda state: state.shard)
    _check_one_run(states)
    generation = digest([count, *(state.to_json() for state in states)])
    return [
        states[0]._replace(generation=generation, shard=(index, count), work=work).to_json()
        for index, work in enumerate(share_out([state.work for state in states], count))
    ]


def _check_one_run(states: list[State]) -> None:
    if not states:
        raise ValueError("there are no states; pass one for each shard")
    first, cure = states[0], "pass the last state of each shard of one run"
    for state in states:
        for what, is_same in (
            ("sources", state.sources == first.sources),
            ("options", state.options == first.options),
            ("numbers of shards", state.shard[1] == first.shard[1]),
            ("generations, as each reshard begins a new one", state.generation == first.generation),
            ("listings of the files", state.listing == first.listing),
        ):
            if not is_same:
                raise ValueError(f"the states are of different {what}; {cure}")
    counts = Counter(state.shard[0] for state in states)
    for index in range(first.shard[1]):
        if counts[index] != 1:
            what = "repeated" if counts[index] else "missing"
            raise ValueError(f"the state of shard {index} of {first.shard[1]} is {what}; {cure}")


def _lists(unit_ranges: UnitRanges) -> list[list[Any]]:
    def flat(units: range, progress: FilePosition | None) -> list[Any]:
        begun = [] if progress is None else [*progress[:-1], *(progress.seen or ())]
        return [units.start, units.stop, units.step, *begun]

    return [flat(*unit_range) for unit_range in unit_ranges]


def _unit_ranges(lists: list[list[Any]]) -> UnitRanges:
    def unit_range(flat: list[Any]) -> UnitRange:
        units, progress, seen = flat[:3], flat[3:7], flat[7:]
        begun = msgspec.convert([*progress, seen or None], FilePosition) if progress else None
        return UnitRange(range(*units), begun)

    return tuple(map(unit_range, lists))


def _hex(sums: Sums) -> str:
    """Some readers of JSON would round numbers so big."""
    return "-".join(f"{each:x}" for each in sums)


def _sums(text: str) -> Sums:
    return Sums._make(int(each, 16) for each in str(text).split("-"))
