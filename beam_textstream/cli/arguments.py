"""The command's flags, and the options that they stand for."""

import argparse
import json
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, cast, get_args

from beam_textstream.compression.detect import CODECS
from beam_textstream.formats import format_from_config
from beam_textstream.options import Errors, ReadOptions

_INTERVAL = 1.0
_FORMAT_SETTINGS = (
    *("schema", "header", "null_values", "decimal", "thousands", "date_format"),
    *("timestamp_format", "from_source"),
)
_FLAGS = {
    **{
        name: "--" + name.replace("_", "-")
        for name in (*ReadOptions.__annotations__, *_FORMAT_SETTINGS)
    },
    "null_values": "--null-value",
}
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
# Quoted text is matched too, so that it is passed over: it may be the user's.
_OPTION = re.compile(rf"(?<![\w/.-])(\w+)(?:(=)({_QUOTED}|\w*))?|(?<!\w)(?:{_QUOTED})")
_NOT_WORDS = re.compile(r"\w+_\w+|\w+char")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version  # It is slow to import.

        print(parser.prog, version("beam-textstream"))
        parser.exit()


def parse(argv: Sequence[str]) -> argparse.Namespace:
    words = list(argv)
    for index, (word, following) in enumerate(pairwise(words)):
        if word == "--follow" and not re.fullmatch(r"[\d.]+", following):
            words[index] = f"--follow={_INTERVAL}"  # Else argparse takes a source for its value.
    return _parser().parse_args(words)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="beam-textstream", description="Read text files as the Beam transform would."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version")
    commands = parser.add_subparsers(dest="command", required=True)
    shared = _shared_flags()
    cat = commands.add_parser("cat", parents=[shared, _cat_flags()], help="print the records")
    style = cat.add_mutually_exclusive_group()
    style.add_argument("--json", action="store_true", help="print JSON Lines, with positions")
    style.add_argument("-n", dest="numbered", action="store_true", help="number lines as grep does")
    plan = commands.add_parser("plan", parents=[shared], help="say how each file would be read")
    plan.add_argument("--json", action="store_true", help="print JSON Lines, not a table")
    commands.add_parser("index", parents=[shared], help="survey files into --index-dir")
    commit = commands.add_parser("commit", help="accept a bookmarked run that has succeeded")
    commit.add_argument("folder", metavar="FOLDER", help="the bookmark")
    commit.add_argument("--run", metavar="ID", help="by default the one that was begun last")
    commit.add_argument("--storage-options", type=_json, metavar="JSON", help="passed to fsspec")
    return parser


def read_options(arguments: argparse.Namespace) -> ReadOptions:
    flags = vars(arguments)
    options = {name: flags[name] for name in ReadOptions.__annotations__ if name in flags}
    settings = {name: flags[name] for name in _FORMAT_SETTINGS if name in flags}
    if "format" in options:
        options["format"] = format_from_config({"type": options["format"], **settings})
        options["output"] = "dicts"
    elif settings:
        raise ValueError(f"{_FLAGS[next(iter(settings))]} needs --format")
    if "regex" in flags:
        try:
            is_raw = options.get("encoding", "") is None
            options["matching"] = re.compile(flags["regex"].encode() if is_raw else flags["regex"])
        except re.error as error:
            raise ValueError(f"--regex is not a regular expression: {error}") from None
    if flags.get("numbered") and ("format" in options or "line_numbers" in options):
        raise ValueError("-n numbers lines, so it goes with neither --format nor --no-line-numbers")
    return cast(ReadOptions, options)


def as_flags(message: str) -> str:
    """Spells the options that a message names as the command takes them."""

    def flag(found: re.Match[str]) -> str:
        name, sign, value = found.groups()
        if name not in _FLAGS or not (sign or _NOT_WORDS.fullmatch(name)):
            return found[0]
        if value == "False":
            return _FLAGS[name].replace("--", "--no-")
        if not value or value == "True":
            return _FLAGS[name]
        return f"{_FLAGS[name]} {'none' if value == 'None' else value}"

    return _OPTION.sub(flag, message)


def _flags() -> argparse.ArgumentParser:
    # A flag that is not given is left out, so that the library's default holds.
    return argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)


def _shared_flags() -> argparse.ArgumentParser:
    parser = _flags()
    add = parser.add_argument
    add("sources", nargs="+", metavar="SOURCE", help="a path, URL, pattern or folder; - for stdin")

    add = parser.add_argument_group("choosing files").add_argument
    add("--exclude", action="append", metavar="PATTERN", help="may be repeated")
    add("--modified-after", metavar="TIME", help="such as 2026-01-31T00:00:00Z")
    add("--modified-before", metavar="TIME")
    add("--members", metavar="PATTERN", help="read these members of zip and tar files")
    add("--file-metadata", action="store_true", help="add size, time and name=value folders")
    add("--allow-empty-match", action="store_true")

    add = parser.add_argument_group("text").add_argument
    add("--encoding", type=_or_none, help="default utf-8; `none` for raw bytes")
    add("--errors", choices=get_args(Errors))
    add("--delimiter", type=_unescaped, help=r"what ends a line; escapes such as \n work")
    add("--universal-newlines", action="store_true", help="LF, CRLF and CR all end a line")
    add("--record-start", metavar="REGEX", help="what the first line of a record starts with")
    add("--keep-ends", action="store_true", help="keep the delimiter in the text")
    add("--skip-header-lines", type=int, metavar="N")
    add("--keep-header", action="store_true", help="put the header in each line's metadata")
    add("--quotechar", type=_or_none, help="read CSV records, whose fields may hold newlines")
    add("--separator", type=_unescaped, help="the CSV separator; default a comma")
    add("--escapechar")
    add("--no-line-numbers", dest="line_numbers", action="store_false")
    add("--max-line-bytes", type=int, metavar="N")

    add = parser.add_argument_group("typed rows, which are printed as JSON Lines").add_argument
    add("--format", choices=("csv", "jsonl"))
    add("--schema", help="such as id:int,day:date?")
    add("--no-header", dest="header", action="store_false", help="columns are in schema order")
    add("--null-value", dest="null_values", action="append", metavar="TEXT")
    for flag in ("--decimal", "--thousands", "--date-format", "--timestamp-format"):
        add(flag, metavar="TEXT")
    add("--from-source", type=_json, metavar="JSON", help='such as {"line": "line_number"}')

    add = parser.add_argument_group("compression and stores").add_argument
    add("--compression", type=_or_none, help=f"auto (the default), none, {', '.join(CODECS)}")
    add("--split-compressed", type=_auto_or_bool, metavar="{auto,true,false}")
    add("--index-dir", metavar="FOLDER", help="where surveys are kept")
    for flag in ("--desired-bundle-size", "--io-threads", "--max-retries"):
        add(flag, type=int, metavar="N")
    add("--request-timeout", type=float, metavar="SECONDS")
    add("--storage-options", type=_json, metavar="JSON", help="passed to fsspec")
    return parser


def _cat_flags() -> argparse.ArgumentParser:
    parser = _flags()
    add = parser.add_argument_group("only the matches").add_mutually_exclusive_group().add_argument
    add("--matching", action="append", metavar="TEXT", help="may be repeated, to take any")
    add("--regex", metavar="REGEX")

    add = parser.add_argument_group("only what is new").add_argument
    add("--bookmark", metavar="FOLDER", help="start after its last commit")
    add(
        "--follow",
        type=float,
        nargs="?",
        const=_INTERVAL,
        metavar="SECONDS",
        help="look again; default 1",
    )
    add("--follow-for", type=float, metavar="SECONDS")
    add("--settle", type=float, metavar="SECONDS", help="how long half a record waits; default 300")
    return parser


def _or_none(text: str) -> str | None:
    return None if text.lower() == "none" else text


def _auto_or_bool(text: str) -> object:
    return {"true": True, "false": False}.get(text.lower(), text)


def _unescaped(text: str) -> str:
    return text.encode("latin-1", "backslashreplace").decode("unicode_escape")


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:  # argparse's own message would quote the secrets.
        raise argparse.ArgumentTypeError(f"not JSON: {error}") from None
