"""The one parser of paths and URLs.

`urllib.parse` does not serve: in a key or a pattern, `?`, `#` and brackets are ordinary text.
"""

import os
import re
from typing import NamedTuple
from urllib.parse import unquote

_URL = re.compile(r"([A-Za-z][\w+.:-]+)://([^/]*)/?(.*)", re.DOTALL)


class Url(NamedTuple):
    """`scheme://host/key`. A local path has only a key."""

    scheme: str  # In lower case, with any drivers in front of it, as in `simplecache::http`.
    host: str  # Or the bucket. It includes user info and a port.
    key: str

    @property
    def root(self) -> str:
        return f"{self.scheme}://{self.host}/"


def parse(path: str) -> Url:
    found = _URL.match(path)
    return Url(found[1].lower(), found[2], found[3]) if found else Url("", "", path)


def scheme_of(path: str) -> str:
    """Returns a URL's scheme, or nothing for a local file."""
    scheme = parse(path).scheme
    return "" if scheme == "file" else scheme


def local_path(path: str) -> str:
    """Returns the operating system's name for a local path or a `file://` URL.

    In a URL, each name is taken as it is written if there is such a file, and else unescaped.
    """
    if "://" not in path or (found := _URL.match(path)) is None:
        return path
    resolved = ""
    for name in re.split("(?=/)", path[found.start(2) :]):
        is_literal = "%" not in name or os.path.lexists(resolved + name)
        resolved += name if is_literal else unquote(name, errors="surrogateescape")
    return resolved


def split_chain(url: str) -> tuple[str, str]:
    """Splits `zip://a.txt::s3://b/c.zip` into the file's own name and what holds the file."""
    return _split_at(url, url.find("::", url.find("://")))


def split_query(url: str) -> tuple[str, str]:
    return _split_at(url, url.find("?"))


def is_web(path: str) -> bool:
    return parse(path).scheme.rpartition("::")[2] in ("http", "https")


def name_in(path: str) -> str:
    """Returns a path without its query or its container, for where no store is at hand to ask."""
    if is_web(path):
        return split_query(path)[0]
    return split_chain(path)[0] if scheme_of(path) else path


def folder_of(prefix: str) -> str:
    return prefix[: prefix.rfind("/") + 1]


def _split_at(url: str, index: int) -> tuple[str, str]:
    return (url, "") if index < 0 else (url[:index], url[index:])
