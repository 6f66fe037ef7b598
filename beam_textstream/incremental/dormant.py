"""Sets aside the files that were read to their end and have not changed, which is most of them.

A poll then holds only the others in full, with any that rotation could have to do with them.
"""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

from beam_textstream.files import File
from beam_textstream.incremental import identity
from beam_textstream.incremental.changes import Listed
from beam_textstream.incremental.checkpoint import FileCheckpoint
from beam_textstream.incremental.packed import PackedList


class Sorted(NamedTuple):
    files: dict[str, File]  # Those that need a closer look, by path.
    known: list[FileCheckpoint]  # And the checkpoints that do.
    dormant: PackedList[FileCheckpoint]
    digests: set[bytes | None]  # Of the dormant ones.

    def is_dormant(self, file: File) -> bool:
        return _of_file(file) in self.digests


def set_aside(listing: Iterable[File], known: Iterable[FileCheckpoint]) -> Sorted:
    """`known` is iterated over several times."""
    found, resting = Sorted({}, [], PackedList(), set()), PackedList[File]()
    finished = set(filter(None, map(_of_checkpoint, known)))
    for file in listing:
        if finished and (digest := _of_file(file)) in finished:
            finished.remove(digest)
            found.digests.add(digest)
            resting.append(file)
        else:
            found.files[file.stat.path] = file

    others = (each.path for each in known if _of_checkpoint(each) not in found.digests)
    names = {identity.base_name(path) for path in (*found.files, *others)}
    names.update([live for name in names for live in identity.live_names(name)])
    stamps = {as_listed(file).stamp for file in found.files.values()}
    for file in resting if names else ():
        path, is_alike = file.stat.path, as_listed(file).stamp in stamps
        if is_alike or identity.base_name(path) in names or path.rpartition("/")[2] in names:
            found.digests.remove(_of_file(file))
            found.files[path] = file

    for each in known:
        (found.dormant if _of_checkpoint(each) in found.digests else found.known).append(each)
    return found


def as_listed(file: File) -> Listed:
    """Takes a file whose `tag` is its lasting id."""
    member = file.stat.member
    return Listed(member.container if member and file.is_whole_archive else file.stat, file.tag)


def _of_file(file: File) -> bytes:
    listed = as_listed(file)
    return _digest(listed.name, listed.stamp, listed.file_id) if file.fault is None else b""


def _of_checkpoint(each: FileCheckpoint) -> bytes | None:
    is_finished = each.status == "read" and each.lost is None and not each.is_replaced
    has_version = each.version is not None
    return _digest(each.path, each.stamp, each.file_id) if is_finished and has_version else None


def _digest(*facts: object) -> bytes:
    return hashlib.blake2b(ascii(facts).encode(), digest_size=15).digest()
