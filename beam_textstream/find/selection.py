"""What a listing says of a file: whether it is in time, and what `file_metadata` tells of it."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from beam_textstream.errors import Fault
from beam_textstream.options import Options
from beam_textstream.partitions import NO_VALUE, unescaped
from beam_textstream.storage import urls
from beam_textstream.storage.store import Stat


def is_in_time(stat: Stat, options: Options) -> bool:
    """Whether `modified_after <= time < modified_before`, so that periods in a row share no file.

    A member goes by its archive's time: it may be old when it arrives.

    Raises:
        Fault: If either option is set, and the file has no time.
    """
    after, before = options.modified_after, options.modified_before
    if after is None and before is None:
        return True
    if stat.member is not None:
        return is_in_time(stat.member.container, options)
    if stat.modified is None:
        raise Fault(
            "missing",
            "nothing says when this file was modified; leave out modified_after and "
            "modified_before, and choose files by name",
        )
    time = datetime.fromtimestamp(stat.modified, UTC)
    return (after is None or after <= time) and (before is None or time < before)


def facts(stat: Stat) -> dict[str, Any]:
    """Returns the size and time of a file, where they are known."""
    known: dict[str, Any] = {"size": stat.size} if stat.seekable or stat.size or stat.member else {}
    if stat.modified is not None:
        with suppress(ValueError, OverflowError, OSError):  # A tar may give any number.
            known["modified"] = datetime.fromtimestamp(stat.modified, UTC).isoformat()
    return known


def partitions(path: str) -> dict[str, str]:
    """Returns what the `name=value` folders of a path say."""
    url = urls.parse(urls.name_in(path))
    folders = url.key.split("/")[:-1]
    if urls.is_web(path):  # The URL's own escapes lie over those of the folder's name.
        folders = list(map(unescaped, folders))
    pairs = (folder.partition("=") for folder in folders)
    return {
        unescaped(name): unescaped(value)
        for name, sign, value in pairs
        if name and sign and value != NO_VALUE
    }
