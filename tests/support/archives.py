"""Zip and tar files, made in memory from pairs of a name and its bytes."""

import io
import tarfile
import warnings
import zipfile
from functools import partial

NOON = (2026, 1, 31, 12, 0, 0)
NOON_SECONDS = 1769860800


def zipped(members, method=zipfile.ZIP_DEFLATED, **how):
    """A name may be a `ZipInfo`."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive, warnings.catch_warnings(action="ignore"):
        for name, data in members:
            info = zipfile.ZipInfo(name, NOON) if isinstance(name, str) else name
            info.compress_type = method
            with archive.open(info, "w", **how) as file:
                file.write(data)
    return buffer.getvalue()


def tarred(members, codec="", **how):
    """A name may be a `TarInfo`."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{codec}", **how) as archive:
        for name, data in members:
            info = tarfile.TarInfo(name) if isinstance(name, str) else name
            info.size, info.mtime = len(data), NOON_SECONDS
            archive.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


stored = partial(zipped, method=zipfile.ZIP_STORED)
KINDS = {
    "stored.zip": stored,
    "deflated.zip": zipped,
    "a.tar": tarred,
    "a.tgz": partial(tarred, codec="gz"),
}
