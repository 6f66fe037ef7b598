"""Runs a command, and turns what goes wrong into one line and an exit status."""

import argparse
import os
import sys
from collections.abc import Sequence
from typing import BinaryIO

from beam_textstream.cli import plans, stdin
from beam_textstream.cli.arguments import as_flags, parse, read_options
from beam_textstream.cli.cat import cat
from beam_textstream.context import Context
from beam_textstream.errors import TextStreamError
from beam_textstream.find.sources import gather
from beam_textstream.incremental.bookmark import Bookmark
from beam_textstream.inference import with_schema
from beam_textstream.options import Options

_UNREADABLE, _MISUSED, _INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse(sys.argv[1:] if argv is None else argv)
    out = sys.stdout.buffer
    try:
        try:
            _run(arguments, out)
        finally:
            out.flush()
    except BrokenPipeError:
        # Python flushes once more on its way out, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), out.fileno())
    except (TextStreamError, OSError) as error:
        return _fail(error, _UNREADABLE)
    except (TypeError, ValueError) as error:
        return _fail(error, _MISUSED)
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0


def _run(arguments: argparse.Namespace, out: BinaryIO) -> None:
    if arguments.command == "commit":
        bookmark = Bookmark(arguments.folder, storage_options=arguments.storage_options)
        out.write(f"committed run {bookmark.commit(arguments.run)}\n".encode())
        return
    options = Options.from_user(read_options(arguments))
    given = [stdin.source(options, arguments.command) if n == "-" else n for n in arguments.sources]
    sources = gather(given, options)
    context = Context(with_schema(options, sources), storage_type=stdin.StorageWithStdin)
    if arguments.command == "cat":
        cat(sources, context, out, arguments.json, arguments.numbered)
        if options.bookmark is not None and sys.stderr.isatty():
            print(
                "To start after this next time, run: beam-textstream commit FOLDER", file=sys.stderr
            )
    elif arguments.command == "plan":
        plans.plan(sources, context, out, arguments.json)
    else:
        plans.build_index(sources, context, out)


def _fail(error: Exception, status: int) -> int:
    message = " ".join(str(error).splitlines())
    place, colon, reason = message.partition(": ") if status == _UNREADABLE else ("", "", message)
    line = f"beam-textstream: {place}{colon}{as_flags(reason)}\n"
    sys.stderr.buffer.write(line.encode(errors="backslashreplace"))
    sys.stderr.buffer.flush()
    return status
