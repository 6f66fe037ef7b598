"""Which store serves a path. A store's client library is imported only when it is needed."""

from contextlib import suppress

from beam_textstream.errors import StorageError
from beam_textstream.storage.local import LocalStore
from beam_textstream.storage.store import Settings, Store
from beam_textstream.storage.urls import parse, split_chain
from beam_textstream.storage.urls import scheme_of as scheme_of

_AZURE = ("az", "abfs", "abfss")


def store_key(path: str) -> str:
    """Paths with the same key can share a store."""
    if not scheme_of(path):
        return ""
    name, container = split_chain(path)
    return parse(name).root + container


def open_store(path: str, settings: Settings) -> Store:
    """Makes no request. A store connects when it is first used, so that faults are retried."""
    scheme = scheme_of(path)
    if not scheme:
        return LocalStore()
    needs_driver = set(settings.storage_options or ()) - {"requester_pays"}
    if scheme == "s3" and not needs_driver:
        from beam_textstream.storage.s3 import S3Store

        return S3Store(settings)
    if scheme == "gs" and not needs_driver:
        from beam_textstream.storage.gcs import GcsStore

        return GcsStore(settings)
    if scheme in ("http", "https"):
        from beam_textstream.storage.http import HttpStore

        return HttpStore(settings)
    return _open_other(path, scheme, settings)


def _open_other(path: str, scheme: str, settings: Settings) -> Store:
    import fsspec

    from beam_textstream.storage.fsspec_store import FsspecStore

    try:
        driver = fsspec.get_filesystem_class(scheme.partition("::")[0])
    except ImportError as no_driver:
        advice = "install beam-textstream[azure]" if scheme in _AZURE else str(no_driver)
    except ValueError:
        advice = "check the scheme, or install an fsspec driver for it"
    else:
        if scheme not in _AZURE:
            return FsspecStore(driver, path, settings)
        from beam_textstream.storage.azure import AzureStore

        return AzureStore(driver, path, settings)
    if not settings.storage_options:
        from beam_textstream.storage.beam_store import BeamStore

        with suppress(ValueError):
            return BeamStore(path)
    raise StorageError(f"no driver for {scheme}:// is installed: {advice}")
