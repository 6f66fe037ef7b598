"""A scheme that only Beam has a file system for."""

import uuid
from collections.abc import Iterator

from apache_beam.io.filesystem import BeamIOError, CompressionTypes, FileMetadata, FileSystem

from beam_textstream.storage.store import Page, Stat, Store, Verdict, changed, folder_of


class BeamStore(Store):
    """Beam has no conditional read, so size and time are looked up again after each one."""

    is_flat = True

    def __init__(self, file_system: FileSystem) -> None:
        self._fs = file_system

    def stat(self, path: str) -> Stat:
        if path.endswith("/") or not self._fs.exists(path):
            raise FileNotFoundError(path)
        if self._fs.has_dirs() and self._is_folder(path):
            raise IsADirectoryError(path)
        return _stat(self._fs.metadata(path))

    def list(self, prefix: str, deep: bool, token: str | None) -> Page:
        if self._fs.has_dirs() and not self._fs.exists(folder_of(prefix)):
            return Page(())
        matches = self._fs.match([prefix + ("**" if deep else "*")])[0].metadata_list
        return Page(sorted(map(_stat, matches)))

    def read(self, stat: Stat, start: int, stop: int) -> Iterator[bytes]:
        try:
            with self._fs.open(stat.path, compression_type=CompressionTypes.UNCOMPRESSED) as file:
                file.seek(start)
                data = file.read(stop - start)
        except Exception:
            self.stat(stat.path)  # Beam's error does not say when the file is gone.
            raise
        if _stat(self._fs.metadata(stat.path))[1:] != stat[1:]:
            raise changed()
        yield data

    def write(self, path: str, data: bytes) -> None:
        if self._fs.has_dirs() and not self._fs.exists(folder_of(path)):
            self._fs.mkdirs(folder_of(path))
        draft = f"{path}.{uuid.uuid4().hex}.tmp"
        with self._fs.create(draft, compression_type=CompressionTypes.UNCOMPRESSED) as file:
            file.write(data)
        self._fs.rename([draft], [path])

    def judge(self, error: Exception) -> Verdict:
        if isinstance(error, BeamIOError):
            for cause in (error.exception_details or {}).values():
                if isinstance(cause, OSError):
                    return super().judge(cause)
        return super().judge(error)

    def _is_folder(self, path: str) -> bool:
        try:
            return bool(self._fs.match([path + "/**"], limits=[1])[0].metadata_list)
        except BeamIOError:
            return False


def _stat(metadata: FileMetadata) -> Stat:
    return Stat(metadata.path, metadata.size_in_bytes, str(metadata.last_updated_in_seconds))
