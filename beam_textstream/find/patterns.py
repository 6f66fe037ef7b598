"""What a pattern or a folder matches, and how little must be listed to find it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from apache_beam.io.filesystem import FileSystem

_WILDCARD = re.compile(r"[*?\[]")
_TOKEN = re.compile(r"\*+|\?|\[[!^]?\]?[^\]]*\]|.", re.DOTALL)
_VISIBLE_NAME = r"[^/._][^/]*"
_VISIBLE_FOLDERS = f"(?:(?:{_VISIBLE_NAME})?/)*"  # A key may have two slashes in a row.


class Pattern(NamedTuple):
    prefix: str  # Every match starts with this.
    files: re.Pattern[str]
    folders: re.Pattern[str] | None  # Those below the prefix's own that may hold a match.


def has_wildcards(name: str) -> bool:
    return _WILDCARD.search(name) is not None


def expand_braces(name: str) -> Iterator[str]:
    """Yields every name that `{a,b}` groups stand for. Braces with no comma are plain text."""
    opened: list[list[int]] = []  # For each open group, where its brace and its commas are.
    for token in _TOKEN.finditer(name):
        if token[0] == "{":
            opened.append([token.start()])
        elif token[0] == "," and opened:
            opened[-1].append(token.start())
        elif token[0] == "}" and opened and len(cuts := opened.pop()) > 1:
            for start, stop in zip(cuts, [*cuts[1:], token.start()], strict=True):
                yield from expand_braces(
                    name[: cuts[0]] + name[start + 1 : stop] + name[token.end() :]
                )
            return
    yield name


def folder_pattern(name: str) -> Pattern:
    """Every file below a folder, but for names that start with a dot or an underscore."""
    prefix = name if name.endswith("/") else name + "/"
    folders = f"{re.escape(prefix)}{_VISIBLE_FOLDERS}"
    return Pattern(prefix, _compile(folders + _VISIBLE_NAME), _compile(folders))


def glob_pattern(name: str) -> Pattern:
    """`*`, `?` and `[..]` stay inside one folder; `**` is any number of folders."""
    prefix = _WILDCARD.split(name, maxsplit=1)[0]
    root = prefix[: prefix.rfind("/") + 1]
    *folder_names, file_name = name[len(root) :].split("/")
    steps = ["(?:[^/]*/)*" if part == "**" else _translate(part) + "/" for part in folder_names]
    if file_name == "**":
        steps, last = [*steps, "(?:[^/]*/)*"], "[^/]+"
    elif not file_name:  # A trailing slash means the folders that match.
        steps, last = [*steps, _VISIBLE_FOLDERS], _VISIBLE_NAME
    else:
        last = _translate(file_name)
    files = _compile(re.escape(root) + "".join(steps) + last)
    if not steps:
        return Pattern(prefix, files, None)
    some_steps = "".join(f"(?:{step}" for step in steps) + ")?" * len(steps)
    return Pattern(prefix, files, _compile(re.escape(root) + some_steps))


def beam_pattern(name: str) -> Pattern:
    """A pattern as Beam's file systems read it."""
    if name.endswith("/"):
        name += "*"
    prefix = _WILDCARD.split(name, maxsplit=1)[0]
    is_deep = re.search(r"/|\*\*|\?", name[len(prefix) :]) is not None
    folders = _compile(re.escape(prefix) + ".*") if is_deep else None
    return Pattern(prefix, re.compile(FileSystem.translate_pattern(name)), folders)


def _translate(part: str) -> str:
    return "".join(map(_translate_token, _TOKEN.findall(part)))


def _translate_token(token: str) -> str:
    if token.startswith("*"):
        return "[^/]*"
    if token == "?":
        return "[^/]"
    is_negated = token[1:2] in ("!", "^")
    members = token[1 + is_negated : -1]
    if not members:
        return re.escape(token)
    ranges = "".join(
        f"{re.escape(first)}-{re.escape(last or first)}"
        for first, last in re.findall(r"(.)(?:-(.))?", members, re.DOTALL)
        if (last or first) >= first
    )
    if is_negated:
        return f"[^/{ranges}]"
    return f"(?!/)[{ranges}]" if ranges else "(?!)"


def _compile(expression: str) -> re.Pattern[str]:
    return re.compile(expression, re.DOTALL)
