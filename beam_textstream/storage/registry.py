"""Which store serves a path. A store's client library is imported only when it is needed."""

import re

from beam_textstream.errors import StorageError
from beam_textstream.storage.local import LocalStore
from beam_textstream.storage.store import Settings, Store

_SCHEME = re.compile(r"([A-Za-z][\w+.:-]+)://")
_AZURE = ("az", "abfs", "abfss")


def scheme_of(path: str) -> str:
    """Returns a URL's scheme, or nothing for a local path."""
    found = _SCHEME.match(path)
    return "" if found is None or found[1] == "file" else found[1].lower()


def store_key(path: str) -> str:
    """Paths with the same key can share a store."""
    if not scheme_of(path):
        return ""
    scheme, _, rest = path.partition("://")
    return f"{scheme}://{rest.partition('/')[0]}::{rest.partition('::')[2]}"


def open_store(path: str, settings: Settings) -> Store:
    scheme = scheme_of(path)
    if not scheme:
        return LocalStore()
    if scheme == "s3" and not settings.storage_options:
        from beam_textstream.storage.s3 import S3Store

        return S3Store(settings)
    if scheme == "gs" and not settings.storage_options:
        from beam_textstream.storage.gcs import GcsStore

        return GcsStore(settings)
    if scheme in ("http", "https"):
        from beam_textstream.storage.http import HttpStore

        return HttpStore(settings)
    return _open_other(path, scheme, settings)


def _open_other(path: str, scheme: str, settings: Settings) -> Store:
    import fsspec
    from apache_beam.io.filesystems import FileSystems

    from beam_textstream.storage.beam_store import BeamStore
    from beam_textstream.storage.fsspec_store import FsspecStore

    try:
        fsspec.get_filesystem_class(scheme.partition("::")[0])
    except (ImportError, ValueError) as no_driver:
        advice = "install beam-textstream[azure]" if scheme in _AZURE else str(no_driver)
        if isinstance(no_driver, ValueError):
            advice = "check the scheme, or install an fsspec driver for it"
        failure = StorageError(f"no driver for {scheme}:// is installed: {advice}")
        if settings.storage_options:
            raise failure from None
        try:
            return BeamStore(FileSystems.get_filesystem(path))
        except ValueError:
            raise failure from None
    if scheme in _AZURE:
        from beam_textstream.storage.azure import AzureStore

        return AzureStore(path, settings)
    return FsspecStore(path, settings)
