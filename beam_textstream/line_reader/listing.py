"""All the files of a reader in a fixed order, and the few numbers that show a change in them."""

import functools
import hashlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from beam_textstream.context import Context
from beam_textstream.errors import FailureKind, UnreadableError
from beam_textstream.files import File, Source
from beam_textstream.find.files import find_each
from beam_textstream.redaction import redact, redact_signature
from beam_textstream.storage import urls

_PRIME = 2**61 - 1
_CURE = "put the files back as they were, or start from the beginning"


class Sums(NamedTuple):
    """Hashes added up plain, and weighted by their index. A lone change can be traced from them."""

    plain: int
    weighted: int

    @classmethod
    def of(cls, hashes: Sequence[int]) -> "Sums":
        weighted = sum(index * each for index, each in enumerate(hashes))
        return cls(sum(hashes) % _PRIME, weighted % _PRIME)


class Outline(NamedTuple):
    """What a state holds of a listing."""

    files: int
    names: Sums
    versions: Sums | None  # None if they may change.


class Listing:
    """The sources' files: source by source, and then by name. Members keep their archive's order.

    Attributes:
        pins_versions: Whether a file that has grown makes it another listing.
    """

    def __init__(self, sources: Iterable[Source], context: Context, pins_versions: bool) -> None:
        self.pins_versions = pins_versions
        self.by_source = [sorted(files, key=_order) for files in find_each(sources, context)]
        self.files = [file for files in self.by_source for file in files]

    @functools.cached_property
    def outline(self) -> Outline:
        versions = None
        if self.pins_versions:
            versions = Sums.of([_hash(f"{f.stat.size} {f.stat.version}") for f in self.files])
        return Outline(len(self.files), Sums.of(self._name_hashes()), versions)

    def check(self, old: Outline) -> None:
        """Raises unless these are the same files. If versions may change, more may follow them."""
        now = self.outline
        if now[:2] != old[:2]:
            hashes = self._name_hashes()
            if self.pins_versions or Sums.of(hashes[: old.files]) != old.names:
                raise ValueError(f"{self._change(old, hashes)} since the state was saved; {_CURE}")
        if now.versions and old.versions and now.versions != old.versions:
            plain, weighted = (a - b for a, b in zip(now.versions, old.versions, strict=True))
            index = weighted * pow(plain, _PRIME - 2, _PRIME) % _PRIME  # Their quotient.
            why = "since the state was saved, which moves every shard's share"
            if index < now.files:
                raise refusal(name_of(self.files[index]), "changed", f"the file has changed {why}")
            raise UnreadableError(f"several files have changed {why}; {_CURE}", "changed")

    def _change(self, old: Outline, hashes: list[int]) -> str:
        extra = (self.outline.names.plain - old.names.plain) % _PRIME
        if len(hashes) == old.files + 1 and extra in hashes:
            return f"the file {redact(self.files[hashes.index(extra)].path)} was added"
        if len(hashes) == old.files:
            return "files were renamed, or added and removed,"
        verb = "added" if len(hashes) > old.files else "removed"
        return f"files were {verb} (there were {old.files}, and are {len(hashes)})"

    def _name_hashes(self) -> list[int]:
        return [_hash(f"{is_missing(file)} {name_of(file)}") for file in self.files]


def name_of(file: File) -> str:
    """A URL that is signed again keeps its name."""
    return redact_signature(file.path)


def is_missing(file: File) -> bool:
    return file.fault is not None and file.fault.kind == "missing"


def refusal(path: str, kind: FailureKind, reason: str) -> UnreadableError:
    cure = "restore it, or start from the beginning"
    return UnreadableError(f"{redact(path)}: {reason}; {cure}", kind, path)


def _order(file: File) -> str:
    stat = file.stat
    return urls.name_in((stat.member.container if stat.member else stat).path)


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) % _PRIME
