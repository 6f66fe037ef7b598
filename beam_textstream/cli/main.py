"""Runs a command, and turns what goes wrong into one line and an exit status."""

import os
import sys
from collections.abc import Sequence

from beam_textstream.cli import commands
from beam_textstream.cli.arguments import build_parser, read_options
from beam_textstream.context import Context
from beam_textstream.errors import TextStreamError
from beam_textstream.find.sources import gather
from beam_textstream.options import Options

_UNREADABLE, _MISUSED, _INTERRUPTED = 1, 2, 130


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    out = sys.stdout.buffer
    try:
        context = Context(Options.from_user(read_options(arguments)))
        given = [sys.stdin.buffer if name == "-" else name for name in arguments.sources]
        sources = gather(given, context.options)
        try:
            if arguments.command == "index":
                commands.build_index(sources, context, out)
            else:
                command = commands.cat if arguments.command == "cat" else commands.plan
                command(sources, context, out, arguments.json)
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


def _fail(error: Exception, status: int) -> int:
    line = " ".join(str(error).splitlines())
    sys.stderr.buffer.write(f"beam-textstream: {line}\n".encode(errors="backslashreplace"))
    sys.stderr.buffer.flush()
    return status
