"""What `cat`, `plan` and `index` do."""

import base64
import dataclasses
import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing
from typing import Any, BinaryIO

from tqdm import tqdm

from beam_textstream.context import Context
from beam_textstream.errors import Fault, TextStreamError
from beam_textstream.find.files import match
from beam_textstream.find.sources import Source
from beam_textstream.options import Options
from beam_textstream.output import lines as output
from beam_textstream.plan import index, planning, survey
from beam_textstream.plan.model import Batch, File, Part
from beam_textstream.plan.planning import Plan
from beam_textstream.read.problems import Problem
from beam_textstream.read.reader import Reader
from beam_textstream.redaction import redact
from beam_textstream.storage.pool import map_ahead

_PLAN_COLUMNS = ("path", "bytes", "codec", "encoding", "splits", "why")


def cat(sources: list[Source], context: Context, out: BinaryIO, as_json: bool) -> None:
    options = context.options
    shape = _json_lines if as_json else _plain_lines
    reader = Reader(map(Part, _files(sources, context)), context)
    # A bar among the lines would only garble them.
    with _progress(None, is_wanted=not out.isatty()) as bar, closing(reader.steps()) as steps:
        for step in steps:
            for run in output.shaped(step.item, options, shape):
                if isinstance(run, Problem):
                    raise run.to_error()
                out.write(run[1])
            bar.update(context.counters.drain().get("bytes_stored", 0))


def plan(sources: list[Source], context: Context, out: BinaryIO, as_json: bool) -> None:
    files = list(_files(sources, context))
    job_bytes = sum(file.stat.size for file in files)
    rows = [_describe(each, context) for each in _plans(files, job_bytes, context)]
    if as_json:
        lines = [
            json.dumps(dict(zip(_PLAN_COLUMNS, r, strict=True)), ensure_ascii=False) for r in rows
        ]
    else:
        table = [
            [name.upper() for name in _PLAN_COLUMNS],
            *([str(c or "-") for c in r] for r in rows),
        ]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    out.write("".join(line + "\n" for line in lines).encode())


def build_index(sources: list[Source], context: Context, out: BinaryIO) -> None:
    if context.options.index_dir is None:
        raise ValueError("index needs --index-dir, the folder to keep the surveys in")
    context = Context(dataclasses.replace(context.options, split_compressed=True))
    files = list(_files(sources, context))
    with _progress(sum(file.stat.size for file in files), is_wanted=True) as bar:
        for each in _plans(files, 0, context):
            outcome = _keep_survey(each, context, bar)
            with tqdm.external_write_mode():
                out.write(f"{redact(each.file.path)}: {outcome}\n".encode())
                out.flush()


def _keep_survey(plan: Plan, context: Context, bar: Any) -> str:
    file, layout = plan.file, plan.layout
    if layout is None or plan.piece_bytes is None:
        bar.update(file.stat.size)
        return f"skipped, as {plan.why}"
    summaries = []
    if plan.piece_bytes < file.stat.size:
        for piece in plan.pieces():
            summaries.append(survey.survey_piece(piece, context))
            bar.update(piece.stop - piece.start)
    try:
        points = survey.join(file, layout, plan.piece_bytes, summaries, context)
    except Fault as fault:
        raise Problem.of(file, fault).to_error() from None
    bar.update(0 if summaries else file.stat.size)
    try:
        index.save(file, layout, points, context)
    except Fault as fault:
        raise TextStreamError(f"{redact(str(context.options.index_dir))}: {fault}") from None
    return f"{len(points) - 1} access points"


def _files(sources: list[Source], context: Context) -> Iterator[File]:
    for files in match(sources, context):
        yield from files


def _plans(files: Iterable[File], job_bytes: int, context: Context) -> Iterator[Plan]:
    plans = map_ahead(
        lambda file: planning.plan(file, job_bytes, context),
        files,
        context.options.io_threads,
        lambda file: context.storage.is_slow_to_read(file.stat),
    )
    for each in plans:
        if each.fault is not None:
            raise Problem.of(each.file, each.fault).to_error()
        yield each


def _describe(plan: Plan, context: Context) -> tuple[Any, ...]:
    file, layout = plan.file, plan.layout
    assert layout is not None
    why = plan.why
    if not planning.is_large(file, context.options) and file.stat.seekable:
        splits, why = "packed", "it is within desired_bundle_size"
    elif plan.points is not None:
        splits = f"{sum(1 for _ in planning.cut(plan, context.options))} ranges"
    elif plan.piece_bytes is None:
        splits = "one range"
    elif plan.piece_bytes < file.stat.size:
        splits = f"after a survey in {sum(1 for _ in plan.pieces())} pieces"
    else:
        splits = "after a survey in one pass"
    return redact(file.path), file.stat.size, layout.codec, layout.dialect.encoding, splits, why


def _plain_lines(batch: Batch, options: Options) -> bytes:
    texts = output.texts(batch, options)
    end = "" if options.keep_ends else "\n"
    if options.encoding is None:
        return end.encode().join([*texts, b""])
    return end.join([*texts, ""]).encode()


def _json_lines(batch: Batch, options: Options) -> bytes:
    encode = json.JSONEncoder(ensure_ascii=False, default=_base64).encode
    return "".join(encode(line._asdict()) + "\n" for line in output.lines(batch, options)).encode()


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _progress(total: int | None, is_wanted: bool) -> Any:
    is_shown = is_wanted and sys.stderr.isatty()
    return tqdm(total=total, unit="B", unit_scale=True, leave=False, disable=not is_shown)
