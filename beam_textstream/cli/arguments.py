"""The command's flags, and the options that they stand for."""

import argparse
import json
from typing import Any, cast

from beam_textstream.compression.detect import CODECS
from beam_textstream.options import ReadOptions


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="beam-textstream", description="Read text files as the Beam transform would."
    )
    commands = parser.add_subparsers(dest="command", required=True)
    shared = _shared_flags()
    cat = commands.add_parser("cat", parents=[shared], help="print the lines")
    cat.add_argument("--json", action="store_true", help="print JSON Lines, with positions")
    plan = commands.add_parser("plan", parents=[shared], help="say how each file would be read")
    plan.add_argument("--json", action="store_true", help="print JSON Lines, not a table")
    commands.add_parser("index", parents=[shared], help="survey files into --index-dir")
    return parser


def read_options(arguments: argparse.Namespace) -> ReadOptions:
    given = {k: v for k, v in vars(arguments).items() if k in ReadOptions.__annotations__}
    return cast(ReadOptions, given)


def _shared_flags() -> argparse.ArgumentParser:
    # A flag that is not given is left out, so that the library's default holds.
    parser = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    add = parser.add_argument
    add("sources", nargs="+", metavar="SOURCE", help="a path, URL, pattern or folder; - for stdin")
    add("--encoding", type=_or_none, help="default utf-8; `none` for raw bytes")
    add("--errors", choices=("strict", "replace", "ignore", "backslashreplace"))
    add("--delimiter", type=_unescaped, help=r"what ends a line; escapes such as \n work")
    add("--universal-newlines", action="store_true", help="LF, CRLF and CR all end a line")
    add("--keep-ends", action="store_true", help="keep the delimiter in the text")
    add("--skip-header-lines", type=int, metavar="N")
    add("--keep-header", action="store_true", help="put the header in each line's metadata")
    add("--quotechar", help="read CSV records, whose quoted fields may hold newlines")
    add("--separator", type=_unescaped, help="the CSV separator; default a comma")
    add("--escapechar")
    add("--compression", type=_or_none, help=f"auto (the default), none, {', '.join(CODECS)}")
    add("--split-compressed", type=_auto_or_bool, metavar="{auto,true,false}")
    add("--no-line-numbers", dest="line_numbers", action="store_false")
    add("--allow-empty-match", action="store_true")
    for flag in ("--max-line-bytes", "--desired-bundle-size", "--io-threads", "--max-retries"):
        add(flag, type=int, metavar="N")
    add("--request-timeout", type=float, metavar="SECONDS")
    add("--storage-options", type=_json_object, metavar="JSON", help="passed to fsspec")
    add("--index-dir", metavar="FOLDER", help="where surveys are kept")
    return parser


def _or_none(text: str) -> str | None:
    return None if text.lower() == "none" else text


def _auto_or_bool(text: str) -> object:
    return {"true": True, "false": False}.get(text.lower(), text)


def _unescaped(text: str) -> str:
    return text.encode("latin-1", "backslashreplace").decode("unicode_escape")


def _json_object(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:  # argparse's own message would quote the secrets.
        raise argparse.ArgumentTypeError(f"not JSON: {error}") from None
