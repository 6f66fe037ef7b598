"""A scheme that only Beam has a file system for."""

from apache_beam.io.filesystem import BeamIOError, CompressionTypes
from apache_beam.io.filesystems import FileSystems

from beam_textstream.storage.appendable import UNSAMPLED, AppendableStore
from beam_textstream.storage.store import Page, Stat, Verdict, draft_of
from beam_textstream.storage.urls import folder_of


class BeamStore(AppendableStore):
    is_flat = True

    def __init__(self, path: str) -> None:
        self._fs = FileSystems.get_filesystem(path)

    def look(self, path: str) -> Stat:
        try:
            metadata = self._fs.metadata(path)
        except Exception:
            self._require(path)
            raise
        size, time = metadata.size_in_bytes, metadata.last_updated_in_seconds
        return Stat(path, size, str(time), modified=time or None, sample=UNSAMPLED)

    def stat(self, path: str) -> Stat:
        if path.endswith("/") or (self._fs.has_dirs() and self._is_folder(path)):
            raise IsADirectoryError(path)
        return super().stat(path)

    def list(self, prefix: str, deep: bool, token: str | None) -> Page:
        if self._fs.has_dirs() and not self._fs.exists(folder_of(prefix)):
            return Page(())
        matches = self._fs.match([prefix + ("**" if deep else "*")])[0].metadata_list
        return Page(sorted(match.path for match in matches))

    def fetch(self, path: str, start: int, stop: int) -> bytes:
        try:
            with self._fs.open(path, compression_type=CompressionTypes.UNCOMPRESSED) as file:
                file.seek(start)
                return bytes(file.read(stop - start))
        except Exception:
            self._require(path)
            raise

    def write(self, path: str, data: bytes) -> None:
        if self._fs.has_dirs() and not self._fs.exists(folder_of(path)):
            self._fs.mkdirs(folder_of(path))
        draft = draft_of(path)
        with self._fs.create(draft, compression_type=CompressionTypes.UNCOMPRESSED) as file:
            file.write(data)
        self._fs.rename([draft], [path])

    def delete(self, path: str) -> None:
        self._require(path)
        self._fs.delete([path])

    def judge(self, error: Exception) -> Verdict:
        if isinstance(error, BeamIOError):
            for cause in (error.exception_details or {}).values():
                if isinstance(cause, OSError):
                    return super().judge(cause)
        return super().judge(error)

    def _require(self, path: str) -> None:
        """Beam's errors do not say when a file is gone."""
        if not self._fs.exists(path):
            raise FileNotFoundError(path)

    def _is_folder(self, path: str) -> bool:
        try:
            return bool(self._fs.match([path + "/**"], limits=[1])[0].metadata_list)
        except BeamIOError:
            return False
