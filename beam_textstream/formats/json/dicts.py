"""Decodes JSON records one by one, so that none can run into its neighbour."""

import dataclasses
import re
from collections.abc import Callable, Sequence
from itertools import repeat
from typing import Any

import msgspec
import numpy as np

from beam_textstream.formats.base import Reasons
from beam_textstream.formats.limits import MAX_JSON_DEPTH
from beam_textstream.framing.alphabets import Indexes, true_places
from beam_textstream.framing.blocks import Block

_ANY_OBJECT = msgspec.json.Decoder(dict)
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1
_TOO_DEEP = f"the JSON is nested more than {MAX_JSON_DEPTH} deep; read it as text"
_SHOWN_CHARACTERS = 60


@dataclasses.dataclass
class Decoded:
    """A `Parsed` of objects as they are."""

    indexes: Indexes
    objects: list[Any]
    reasons: Reasons

    def fill(self, name: str, values: Indexes | Sequence[str] | str | None) -> None:
        column = values.tolist() if isinstance(values, np.ndarray) else values
        each_value = repeat(column) if isinstance(column, str | None) else column
        for each, value in zip(self.objects, each_value, strict=False):
            each[name] = value

    def finish(self, output: str) -> list[Any]:
        return self.objects


def parse(block: Block, errors: str) -> Decoded:
    return decode(block, _ANY_OBJECT.decode, errors)


def decode(block: Block, decode_one: Callable[[str], Any], errors: str) -> Decoded:
    texts = list(block.texts(errors=errors))
    reasons = dict.fromkeys(_too_deep(block, texts), _TOO_DEEP)
    for index in reasons:
        texts[index] = ""
    objects, left_out, rest = list[Any](), list[int](), iter(texts)
    while len(objects) + len(left_out) < len(texts):
        try:
            objects.extend(map(decode_one, rest))  # It keeps what came before an error.
        except msgspec.DecodeError as error:
            left_out.append(index := len(objects) + len(left_out))
            if texts[index].strip():
                reasons[index] = _explain(error, texts[index])
    return Decoded(np.delete(np.arange(len(texts)), left_out), objects, reasons)


def _too_deep(block: Block, texts: list[str]) -> list[int]:
    """Left to the decoder, the limit would depend on how deep Python's stack happens to be."""
    if len(block.data) <= 2 * MAX_JSON_DEPTH:
        return []
    openers = true_places(np.frombuffer(block.data, np.uint8) | 0x20 == ord("{"))
    counts = np.diff(np.searchsorted(openers, block.bounds().ends), prepend=0)
    suspects = np.flatnonzero(counts > MAX_JSON_DEPTH).tolist()
    return [i for i in suspects if len(texts[i]) > 2 * MAX_JSON_DEPTH and _is_too_deep(texts[i])]


def _is_too_deep(text: str) -> bool:
    steps = _STEPS[np.frombuffer(_STRING.sub("", text).encode(), np.uint8)]
    return bool(np.cumsum(steps[steps != 0], dtype=np.int32).max(initial=0) > MAX_JSON_DEPTH)


def _explain(error: msgspec.DecodeError, text: str) -> str:
    what, _, path = str(error).partition(" - at `$")
    what = what.replace("`", "'")
    if path == "[...]`":  # With no schema, only a number can be out of range.
        return f"a value cannot be held ({what}); mend it, or read the file as text"
    if path:
        value = _value_at(path[:-1], text)
        column = path[:-1].removeprefix(".")
        return f"column {column!r}: {value} does not fit ({what}); mend it, or change the schema"
    if "missing required" in what:
        return f"{what}; make the column optional"
    return f"the record is not one JSON object ({what}); write one object a line"


def _value_at(path: str, text: str) -> str:
    try:
        value = msgspec.json.decode(text)
        for name, index in re.findall(r"\.([^.\[]+)|\[(\d+)\]", path.partition("[...]")[0]):
            value = value[name or int(index)]
    except (msgspec.DecodeError, LookupError, TypeError):
        return "the value"
    return msgspec.json.encode(value).decode()[:_SHOWN_CHARACTERS]
