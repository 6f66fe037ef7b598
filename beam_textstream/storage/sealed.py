"""The wrapping of what this package stores: a format's name, a checksum, and JSON."""

import hashlib
import json
from typing import Any


def seal(heading: bytes, content: object, default: Any = None) -> bytes:
    body = json.dumps(content, separators=(",", ":"), default=default).encode()
    return b"\n".join([heading, _checksum(body), body])


def unseal(heading: bytes, stored: bytes) -> Any:
    """Raises ValueError unless `stored` is just what `seal` made under that heading."""
    found, checksum, body = [*stored.split(b"\n", 2), b"", b""][:3]
    if found != heading:
        raise ValueError(f"it starts with {found[:40]!r}, not {heading!r}")
    if checksum != _checksum(body):
        raise ValueError("its checksum is wrong")
    try:
        return json.loads(body)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _checksum(body: bytes) -> bytes:
    return hashlib.sha256(body).hexdigest().encode()
