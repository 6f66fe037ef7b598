"""The feed that reads one shard's share of a listing once."""

import functools
from collections.abc import Callable, Generator, Mapping
from contextlib import closing
from typing import Any, NamedTuple

from beam_textstream.context import Context
from beam_textstream.line_reader import growth, version_1
from beam_textstream.line_reader.config import ReaderConfig
from beam_textstream.line_reader.feed import Emission
from beam_textstream.line_reader.listing import Listing, is_missing
from beam_textstream.line_reader.ordered import Ordered
from beam_textstream.line_reader.shuffled import Shuffled
from beam_textstream.line_reader.state import State, built_otherwise, damaged, version_of
from beam_textstream.line_reader.work import UnitRange, Work, without_empty


class _EpochPosition(NamedTuple):
    listing: Listing
    work: Work
    generation: str = ""


class Epoch:
    def __init__(self, config: ReaderConfig) -> None:
        self._config = config

    def __reduce__(self) -> tuple[Any, ...]:
        return Epoch, (self._config,)  # Without its clients.

    def start(self) -> _EpochPosition:
        config, listing = self._config, self._list()
        order = self._order(listing)
        share = order.units.share(*config.shard)
        shares = [share]
        if config.cuts_files and config.shard[1] > 1:
            _check_shares(order, len(listing.files), config.shard[1])
        # A mistyped source must stop every shard, and not only the one that it falls to.
        if not config.cuts_files and not config.options.dead_letters:
            missing = next((n for n, file in enumerate(listing.files) if is_missing(file)), None)
            if missing is not None and missing not in share:
                before = range(share.start, missing, share.step)
                shares = [before, range(missing, missing + 1), share[len(before) :]]
        return _EpochPosition(listing, Work(without_empty(map(UnitRange, shares))))

    def runs(self, place: _EpochPosition) -> Generator[Emission[_EpochPosition], None, None]:
        def place_after(work_after: Callable[[int], Work], used: int) -> _EpochPosition:
            return place._replace(work=work_after(used))

        with closing(self._order(place.listing).runs(place.work)) as runs:
            for run in runs:
                yield Emission(functools.partial(place_after, run.place_after), *run[1:])

    def save(self, place: _EpochPosition) -> dict[str, Any]:
        listing, work, generation = place
        return State(
            *self._fingerprints, listing.outline, generation, self._config.shard, work
        ).to_json()

    def load(self, state: Mapping[str, Any]) -> _EpochPosition:
        if version_of(state) == 1:
            if (place := version_1.place_in(state, self._config)) is None:
                return self.start()
            listing = self._list()
            return _EpochPosition(
                listing, version_1.work_from(place, listing, self._config, self._context)
            )
        saved = State.from_json(state)
        self._check_recipe(saved)
        listing = self._list()
        return _EpochPosition(listing, self._work_now(saved, listing), saved.generation)

    def _check_recipe(self, saved: State) -> None:
        sources, options = self._fingerprints
        if saved.sources != sources:
            raise built_otherwise("sources")
        if differing := {name for name, _ in saved.options.items() ^ options.items()}:
            raise built_otherwise(f"options ({', '.join(sorted(differing))})")
        shard = tuple(self._config.shard)
        if saved.shard != shard:
            cure = "give each shard its own state"
            if saved.shard[1] != shard[1]:
                cure = "to change the number of shards, pass all the states to LineReader.reshard"
            raise ValueError(f"the state is of shard={saved.shard}, not shard={shard}; {cure}")

    def _work_now(self, saved: State, listing: Listing) -> Work:
        """Checks that the files still bear out a state, and takes on a share of any new ones."""
        files, work = listing.files, saved.work
        unit_ranges = [
            *work.left,
            *(each for window in work.windows for each in window.unit_ranges),
        ]
        begun = [(p, p.seen) for units, p in work.left if p and p.seen and p.file == units.start]
        if listing.outline != saved.listing:
            for _, seen in begun:
                growth.index_of(seen.path, files)  # It can name a file that has gone.
            listing.check(saved.listing)
        last = self._order(listing).units.share(0, 1).stop - 1
        for units, progress in unit_ranges:
            if not units or units[-1] > last or (progress and progress.file >= len(files)):
                raise damaged("it points beyond the files")
        for progress, _ in begun:
            growth.check(files[progress.file], progress, self._context)
        (index, count), known = saved.shard, saved.listing.files
        new = range(known + (index - known) % count, len(files), count)
        return work._replace(left=without_empty([*work.left, UnitRange(new)]))

    def _list(self) -> Listing:
        return Listing(self._config.sources, self._context, self._config.cuts_files)

    def _order(self, listing: Listing) -> Ordered | Shuffled:
        kind = Ordered if self._config.shuffle is None else Shuffled
        return kind(listing.files, self._config, self._context)

    @functools.cached_property
    def _context(self) -> Context:
        return Context(self._config.options)

    @functools.cached_property
    def _fingerprints(self) -> tuple[str, dict[str, str]]:
        return self._config.sources_fingerprint(), self._config.options_fingerprint()


def _check_shares(order: Ordered | Shuffled, files: int, shards: int) -> None:
    """Raises, in every shard alike, if files that cannot be cut leave one with nothing."""
    can_cut = functools.cache(order.cuts.can_cut)
    for share in (order.units.share(index, shards) for index in range(shards)):
        pieces = order.units.pieces(share)
        has_records = any(not each.start or can_cut(each.file) for each in pieces)
        if not has_records and (share or not all(map(can_cut, range(files)))):
            raise ValueError(
                f"some of the {shards} shards would have nothing to read, as compressed files go "
                "whole to one; use fewer shards or more files, or pass index_dir= so that they can "
                "be cut (with shuffle=, only gzip and bz2 can)"
            )
