"""The names of the files that a writer makes."""

import dataclasses
import re
from collections.abc import Sequence
from datetime import date, time
from typing import Any

from beam_textstream.compression import detect
from beam_textstream.partitions import escaped

_PLACEHOLDER = re.compile(r"\{([^{}/]+)\}")
_WINDOW = r"(?:-\d{8}T[\d.]+Z-\d{8}T[\d.]+Z)?(?:-pane\d+)?"


@dataclasses.dataclass(frozen=True)
class OutputPath:
    """`out/day={day}/part.csv.gz` stands for `out/day=mon/part-00000-of-00002.csv.gz`."""

    stem: str
    extension: str = ""
    codec_suffix: str = ""

    @classmethod
    def of(cls, path: str) -> "OutputPath":
        if not path or re.search(r"[{}]", _PLACEHOLDER.sub("", path)):
            raise ValueError(f"{path!r} is not a path, with each column in it written as {{name}}")
        path += "part" * path.endswith("/")
        return cls(*detect.split_suffixes(path))

    @property
    def columns(self) -> list[str]:
        return _PLACEHOLDER.findall(self.stem)

    @property
    def fixed_folder(self) -> str:
        """The deepest that holds every file."""
        fixed = self.stem.partition("{")[0]
        return fixed[: fixed.rfind("/") + 1] or "./"

    def prefix(self, values: Sequence[Any]) -> str:
        """Returns the stem with the columns' values in it, which stay text whatever they hold."""
        texts = iter(values)

        def filled(found: re.Match[str]) -> str:
            value = next(texts)
            text = value.isoformat() if isinstance(value, date | time) else value
            return escaped(
                None if value is None else str(text), self.stem[: found.start()].endswith("=")
            )

        return _PLACEHOLDER.sub(filled, self.stem)

    def name(self, prefix: str, shard: int, count: int) -> str:
        return f"{prefix}-{shard:05}-of-{count:05}{self.extension}{self.codec_suffix}"

    @property
    def glob(self) -> str:
        """Matches every name that `is_shard` does, in Beam's file systems."""
        plain = re.sub(r"[*?\[\]]", "?", self.stem)
        return re.sub(r"\*+", "*", _PLACEHOLDER.sub("*", plain) + "*")

    def is_shard(self, name: str) -> bool:
        parts = map(re.escape, _PLACEHOLDER.split(self.stem)[::2])
        suffixes = re.escape(self.extension + self.codec_suffix)
        return bool(
            re.fullmatch(rf"{'[^/]*'.join(parts)}{_WINDOW}-\d{{5,}}-of-\d{{5,}}{suffixes}", name)
        )
