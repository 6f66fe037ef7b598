"""Random histories of logs: committed runs lose no line, and repeat one only after an edit."""

import gzip
import os
import random
import shutil
from collections import Counter
from pathlib import Path
from unittest import mock

import pytest

from beam_textstream import Bookmark
from beam_textstream.errors import Fault
from beam_textstream.read.reader import Reader
from tests.incremental.test_changes import append
from tests.support.driver import drive
from tests.support.oracle import naive_read


class Writer:
    """Keeps logs in all the ways that programs do, and knows what each holds."""

    def __init__(self, folder, chance):
        self.folder, self.chance, self.records = folder, chance, 0
        self.header = chance.choice(["", "h\n", "h" * 5000 + "\n"])
        self.clock = 10**18 * 4  # In the future, so that no file has settled.
        self.live = {}  # For each log, what its writer has yet to write of a line.
        self.exports, self.edited = 0, set()
        folder.mkdir()

    def act(self):
        name = self.chance.choice("ab")
        actions = [*[self.write] * 5, self.half, self.rename, self.copy, self.compress, self.delete]
        self.chance.choice([*actions, self.export, self.edit])(name)

    def export(self, _):
        """Replaces a file by one of another name, which has its lines and one more."""
        old = list(self.folder.glob("export*"))
        text = "".join(each.read_text() for each in old)
        list(map(os.remove, old))
        self.exports += 1
        path = self.folder / f"export{self.exports}"
        path.write_text(f"{text}e{self.exports}\n")
        self.date(path)

    def edit(self, name):
        """Changes one line in the middle of a log, which may then be read again."""
        path = self.folder / name
        if path.exists() and len(lines := path.read_text().split("\n")) > 3:
            self.edited.update(each.partition(" ")[0] for each in lines)
            at = self.chance.randrange(1, len(lines) - 1)
            lines[at] = lines[at].replace(" ", "_", 1)
            self.edited.add(lines[at].partition(" ")[0])
            path.write_text("\n".join(lines))
            self.date(path)

    def write(self, name, is_half=False):
        text = self.live.get(name, self.header)
        for _ in range(self.chance.choice([0, 1, 1, 3, 30])):
            self.records += 1
            text += f"{self.records} {'é' * self.chance.randrange(60)}\n"
        cut = self.chance.randint(0, len(text)) if is_half else len(text)
        self.live[name] = text[cut:]
        append(self.folder / name, text[:cut])
        self.date(self.folder / name)

    def half(self, name):
        self.write(name, is_half=True)

    def rename(self, name, move=os.rename):
        self.write(name)
        for old in sorted(self.folder.glob(f"{name}.*"), key=self.generation, reverse=True):
            packed = ".gz" if old.suffix == ".gz" else ""
            old.rename(self.folder / f"{name}.{self.generation(old) + 1}{packed}")
        move(self.folder / name, self.folder / f"{name}.1")
        del self.live[name]

    def copy(self, name):
        self.rename(name, shutil.copy)
        os.truncate(self.folder / name, 0)
        self.date(self.folder / f"{name}.1")
        self.date(self.folder / name)

    def compress(self, name):
        for old in self.folder.glob(f"{name}.*[0-9]"):
            Path(f"{old}.gz").write_bytes(gzip.compress(old.read_bytes()))
            self.date(f"{old}.gz")
            old.unlink()

    def delete(self, name):
        if files := sorted(self.folder.glob(f"{name}*")):
            (gone := self.chance.choice(files)).unlink()
            self.live.pop(gone.name, None)

    def generation(self, path):
        return int(path.suffixes[0][1:])

    def date(self, path):
        self.clock += 1000
        os.utime(path, ns=(self.clock, self.clock))

    def whole_records(self, pattern):
        found = set()
        for path in self.folder.glob(pattern):
            data = (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes())
            found.update(
                identified(path, *each)
                for each in naive_read(data[: data.rfind(b"\n") + 1].decode())
            )
        return {each for each in found if not each[0].startswith("h")}


def identified(path, text, offset, line):
    """The lines of each export count apart."""
    return text, offset, line, text.startswith("e") and Path(path).name


def failing_at_random(chance):
    """Makes some ranges unreadable, but for the first of a file, which verification reads too."""
    cut = Reader._cut

    def failing(reader, text, cutter, way, layout):
        if way.range_.start and random.Random(seed + way.range_.start).random() < 0.3:
            raise Fault("denied", "not tonight")
        return cut(reader, text, cutter, way, layout)

    seed = chance.random()
    return mock.patch.object(Reader, "_cut", failing if seed < 0.3 else cut)


@pytest.mark.parametrize(
    "seeds",
    [
        [*range(60), 1143],
        *(pytest.param(range(n, n + 500), marks=pytest.mark.long) for n in range(0, 2000, 500)),
    ],
    ids=lambda seeds: str(seeds[0] if isinstance(seeds, range) else "quick"),
)
def test_histories(tmp_path, monkeypatch, seeds):
    monkeypatch.setattr(os, "fsync", lambda _: None)
    total = 0
    for seed in seeds:
        chance = random.Random(seed)
        writer, bookmark = Writer(tmp_path / "logs", chance), Bookmark(tmp_path / "state")
        committed, survivors = Counter(), set()
        for runs_left in reversed(range(8)):
            for _ in range(chance.randrange(6)):
                writer.act()
            pattern = chance.choice(["*"] * 5 + ["a*", "b*", "nothing"]) if runs_left else "*"
            with failing_at_random(chance):
                result = drive(
                    writer.folder / pattern,
                    bookmark=bookmark,
                    allow_empty_match=True,
                    dead_letters=True,
                    seed=seed,
                    split_rate=0.1,
                    block=2000,
                    desired_bundle_size=chance.choice([1500, 10**6]),
                )
            if not runs_left or chance.random() < 0.7:  # Else the job fails after reading.
                bookmark.commit()
                lines = (line for _, line in result.elements if not line.text.startswith("h"))
                committed.update(identified(e.path, e.text, e.offset, e.line_number) for e in lines)
                if result.failures:
                    survivors |= writer.whole_records(pattern) & committed.keys()
                else:
                    survivors |= writer.whole_records(pattern)
        assert committed.keys() == survivors, seed
        repeated = {text.partition(" ")[0] for (text, *_), n in committed.items() if n > 1}
        assert repeated <= writer.edited, seed
        total += len(survivors)
        shutil.rmtree(writer.folder)
        shutil.rmtree(tmp_path / "state")
    assert total > 15 * len(seeds)
