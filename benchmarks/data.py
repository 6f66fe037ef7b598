"""Generated inputs. Each is made once and kept in .bench/."""

import bz2
import datetime
import functools
import itertools
import json
import random
import zlib
from pathlib import Path

FOLDER = Path(__file__).parents[1] / ".bench"
MB = 10**6
_UNIQUE_BYTES = 8 * MB  # Repeated to fill a file. No codec here looks that far back.


def _log_lines():
    """A web service's JSON log: a rising time, and fields in which a few values are common."""
    chance, millis = random.Random(0), 0
    paths = [f"/{kind}/{n}" for n in range(200) for kind in ("items", "users", "carts", "search")]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(paths) + 1)))
    while True:
        millis += chance.randrange(40)
        when = datetime.datetime(2026, 1, 1) + datetime.timedelta(milliseconds=millis)
        yield json.dumps(
            {
                "time": when.isoformat(timespec="milliseconds"),
                "path": chance.choices(paths, cum_weights=weights)[0],
                "status": chance.choices([200, 304, 404, 500], [85, 10, 4, 1])[0],
                "ms": int(chance.lognormvariate(3, 1)),
                "user": chance.randrange(100_000),
            }
        )


def _lines(kind):
    if kind == "log":
        yield from _log_lines()
    chance = random.Random(0)
    letters = "abcdefghijklmnopqrstuvwxyz" + {"non-ascii": "éüñжф한글語", "latin": "é"}.get(
        kind, ""
    )
    words = ["".join(chance.choices(letters, k=chance.randint(2, 9))) for _ in range(5000)]
    count = {"short": 2, "long": 1540, "non-ascii": 11, "json": 10}.get(kind, 15)
    while True:
        picked = chance.choices(words, k=count)
        if kind == "json":
            yield json.dumps({"id": chance.getrandbits(32), "text": " ".join(picked), "ok": True})
        elif kind == "csv":
            forms = chance.choices(["{}", '"{}, x"', '"{}\nx"'], [90, 9, 1], k=count)
            yield ",".join(map(str.format, forms, picked))
        else:
            yield " ".join(picked)[: 9 if kind == "short" else None]


@functools.cache
def _stretch(kind, encoding="utf-8", newline="\n"):
    lines, size = [], 0
    for number, line in enumerate(_lines(kind), 1):
        lines.append((line + newline).encode(encoding))
        if kind == "bad" and number % 10_000 == 0:
            lines[-1] = b"\xe9" + lines[-1][1:]
        size += len(line.encode()) + 1
        if size >= _UNIQUE_BYTES:
            return b"".join(lines), number


def kept(name, write):
    """Returns a file's path. If it is not there yet, `write` is given it, open, to fill."""
    if not (path := FOLDER / name).exists():
        FOLDER.mkdir(exist_ok=True)
        with open(draft := FOLDER / "draft", "wb") as file:
            write(file)
        draft.rename(path)
    return str(path)


def text(kind="plain", megabytes=400, encoding="utf-8", newline="\n", suffix=""):
    """Returns a file's path and its number of records. `megabytes` is its size as UTF-8."""
    stretch, records = _stretch(kind, encoding, newline)
    repeats = max(1, round(megabytes * MB / _UNIQUE_BYTES))

    def write(file):
        compressor = {".gz": zlib.compressobj(6, wbits=31), ".bz2": bz2.BZ2Compressor()}.get(suffix)
        for _ in range(repeats):
            file.write(compressor.compress(stretch) if compressor else stretch)
        file.write(compressor.flush() if compressor else b"")

    return kept(f"{kind}-{repeats}-{encoding}-{len(newline)}.txt{suffix}", write), records * repeats


def small_text(number):
    """Ten lines, about 1 kB."""
    return b"".join(_small_lines()[number % 5000 :][:10])


@functools.cache
def _small_lines():
    return _stretch("plain")[0].splitlines(keepends=True)[:5010]


def small_files(count):
    folder = FOLDER / f"small-{count}"
    if not folder.exists():
        (draft := FOLDER / "draft-folder").mkdir(parents=True, exist_ok=True)
        for number in range(count):
            (draft / f"{number:07}.txt").write_bytes(small_text(number))
        draft.rename(folder)
    return f"{folder}/*.txt", 10 * count
