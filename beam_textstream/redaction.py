"""Keeps credentials out of logs, errors and display data."""

import re
from collections.abc import Iterator, Mapping

_HIDDEN = "***"
_USER_INFO = re.compile(
    r"(?<=://)[^/\s:@]*:[^/\s]*(?=@)|(?:(?<=http://)|(?<=https://))[^/\s]+(?=@)"
)
_QUERY_VALUE = re.compile(r"(?<=[?&])([^=&\s/?]+)=[^&\s'\"]*")
_SECRET_NAME = re.compile(r"sig|token|key|secret|credential|passw|auth|policy|hmac|sas", re.I)
_SHORTEST_SECRET = 6


def redact(text: str, storage_options: Mapping[str, object] | None = None) -> str:
    """Hides user info and every query value in the URLs of `text`, and the options' strings."""
    for secret in sorted(_strings_in(storage_options), key=len, reverse=True):
        text = text.replace(secret, _HIDDEN)
    return _QUERY_VALUE.sub(rf"\1={_HIDDEN}", _USER_INFO.sub(_HIDDEN, text))


def redact_signature(url: str) -> str:
    """Hides only what looks like a credential, so that the URL still tells files apart."""
    if "://" not in url:
        return url
    return _QUERY_VALUE.sub(
        lambda pair: f"{pair[1]}={_HIDDEN}" if _SECRET_NAME.search(pair[1]) else pair[0],
        _USER_INFO.sub(_HIDDEN, url),
    )


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str) and len(value) >= _SHORTEST_SECRET:
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for inner in value.values() if isinstance(value, Mapping) else value:
            yield from _strings_in(inner)
