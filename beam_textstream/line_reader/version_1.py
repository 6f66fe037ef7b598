"""Loads the states of the first release. They have no checksum, so they are held to the file."""

from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any, NamedTuple, get_type_hints

from beam_textstream.context import Context
from beam_textstream.errors import Fault
from beam_textstream.files import File
from beam_textstream.framing.blocks import BLOCK_BYTES
from beam_textstream.layout.sniffing import open_text
from beam_textstream.line_reader import growth
from beam_textstream.line_reader.config import ReaderConfig, digest
from beam_textstream.line_reader.cuts import Cuts
from beam_textstream.line_reader.listing import Listing
from beam_textstream.line_reader.state import built_otherwise, damaged
from beam_textstream.line_reader.steps import steps
from beam_textstream.line_reader.units import Piece
from beam_textstream.line_reader.work import FilePosition, FileVersion, UnitRange, Work
from beam_textstream.output.failures import error_of
from beam_textstream.plan.ranges import FileRange
from beam_textstream.storage.readahead import open_range

# What its fingerprint is a digest of, in this order.
_OPTIONS = (
    *("line_numbers", "encoding", "errors", "delimiter", "universal_newlines", "keep_ends"),
    *("skip_header_lines", "keep_header", "quotechar", "separator", "escapechar", "compression"),
)


class SavedPosition(NamedTuple):
    """Where the next line starts, or the end of the file that gave the last."""

    source: int
    file: int  # How many files were matched before this one, in any shard.
    path: str
    size: int
    version: str | None
    offset: int
    line: int | None


def place_in(state: Mapping[str, Any], config: ReaderConfig) -> SavedPosition | None:
    """Checks all that needs no file. Returns None if the reader had not started."""
    if state.get("sources") not in _sources_fingerprints(config):
        raise built_otherwise("sources or another shard (a state of version 1 does not say which)")
    values = {**vars(config.options), "separator": config.options.separator or ","}
    is_same = state.get("options") == digest([values[name] for name in _OPTIONS])
    if not is_same or config.options_fingerprint().keys() - {*_OPTIONS, "output"}:
        raise built_otherwise("options")
    try:
        place = None if state["place"] is None else SavedPosition(**state["place"])
    except (KeyError, TypeError):
        raise damaged("its place does not have the right fields") from None
    if place is None:
        return None
    for name, kind in get_type_hints(SavedPosition).items():
        value = getattr(place, name)
        if not isinstance(value, kind) or isinstance(value, bool) or (kind is int and value < 0):
            raise damaged(f"its {name} is {value!r}")
    if place.source >= len(config.sources):
        raise damaged(f"its source is {place.source}")
    if (
        config.options.numbers_lines
        if place.line is None
        else not 0 < place.line <= place.offset + 1
    ):
        raise damaged(f"its line is {place.line}")
    return place


def work_from(
    place: SavedPosition, listing: Listing, config: ReaderConfig, context: Context
) -> Work:
    earlier = sum(map(len, listing.by_source[: place.source]))
    number = earlier + growth.index_of(place.path, listing.by_source[place.source])
    index, count = config.shard
    if count > 1 and (number != place.file or number % count != index):
        raise ValueError(
            f"files were added or removed since the state was saved ({place.file} came before its "
            f"own, and {number} do), or it was edited; put them back, or start from the beginning"
        )
    seen = FileVersion(place.path, place.size, place.version, None)
    progress = FilePosition(number, place.offset, place.line, 0, seen)
    file = listing.files[number]
    growth.check(file, progress, context)
    range_ = Cuts(listing.files, config, context).range_of(Piece(number, number), is_resumed=True)
    try:
        _check_start(range_ or FileRange(file), place, context)
    except Fault as fault:
        raise error_of(fault, file) from None
    progress = progress._replace(seen=seen._replace(sample=file.stat.sample))
    return Work((UnitRange(range(number, len(listing.files), count), progress),))


def _sources_fingerprints(config: ReaderConfig) -> set[str]:
    """A folder may have been named with a slash at its end, or without."""
    spellings: list[Callable[[str], str]] = [
        str,
        lambda name: name.rstrip("/"),
        lambda name: name.rstrip("/") + "/",
    ]
    return {
        digest([[[spell(s.name()), s.glob, s.overrides] for s in config.sources], config.shard])
        for spell in spellings
    }


def _check_start(range_: FileRange, place: SavedPosition, context: Context) -> None:
    """Finds the first record from the offset on, without trusting that one starts there."""
    context = context.with_options(output="text", keep_header=False)  # Lines are not counted.
    with closing(steps([(0, range_._replace(start=place.offset))], None, context)) as reading:
        step = next(reading, None)
    if step is None:
        if place.offset != _length(range_.file, context):
            raise damaged(f"no record starts at its offset, {place.offset}")
    elif not step.ends_range:
        content = step.batch.content
        if content.offset != place.offset:
            raise damaged(f"no record starts at its offset, {place.offset}")
        if None not in (content.line, place.line) and content.line != place.line:
            raise damaged(f"its line is {place.line}, where the file has {content.line}")


def _length(file: File, context: Context) -> int:
    with open_range(context.storage, file.stat) as source:
        codec, text = open_text(source, file, context)
        if codec is None and file.stat.seekable:
            return file.stat.size
        return sum(map(len, iter(lambda: text.read(BLOCK_BYTES), b"")))
