"""Makes a column of text into a column of values.

A rule's `parse` alone says what a text means. Its `lanes` are for speed: each is a pattern of
texts that Arrow casts without fail, and to the value that `parse` would give. So a value never
depends on its neighbours, and a bad one costs only one call of `parse`. Matching costs more than
casting, so a rule's `shortcut` is tried first, where it is known to refuse all that `parse` would.
"""

import decimal
import functools
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from beam_textstream.formats.base import Reasons
from beam_textstream.formats.schema import class_of
from beam_textstream.formats.text import Spelling

_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0"), False),
}
# Every day but 29 February, in years that nanoseconds since 1970 can reach.
_DAY = (
    r"(?:1[7-9]|2[01])\d\d-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])"
    r"|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
)
_CLOCK = (
    r"(?:[T ](?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d{1,6}0*)?)?)"
    r" ?(?P<zone>Z|UTC|[-+]\d\d(?::?[0-5]\d)?)?)?"
)
# The spellings that can mean only one day.
_MOMENTS = [
    re.compile(day + _CLOCK, re.ASCII | re.IGNORECASE)
    for day in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        r"(?P<day>\d\d?)[-/ ](?P<month>[a-z]{3,9})[-/ ](?P<year>\d{4})",
        r"(?P<month>[a-z]{3,9}) (?P<day>\d\d?),? (?P<year>\d{4})",
    )
]
_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
_MONTHS = {name[:n]: number for number, name in enumerate(_MONTH_NAMES, 1) for n in (3, None)}
_INFINITY = re.compile("[-+]?inf(?:inity)?", re.ASCII | re.IGNORECASE)
_FRACTION_DIGITS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SHOWN_CHARACTERS = 60


class _Lane(NamedTuple):
    pattern: str
    cast: Callable[[pa.Array], pa.Array]


class Rule(NamedTuple):
    """How text becomes one type. `parse` raises ValueError with the reason and the cure."""

    parse: Callable[[str], Any]
    lanes: Sequence[_Lane] = ()
    shortcut: Callable[[pa.Array], pa.Array | None] = lambda _: None


def held_as(kind: pa.DataType) -> pa.DataType:
    """A decimal is held as plain text, so that Python gets the digits that were written."""
    return pa.string() if pa.types.is_decimal(kind) else kind


def shown(value: object) -> str:
    text = repr(value[: _SHOWN_CHARACTERS + 1] if isinstance(value, str) else value)
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."


def indexes_of(mask: pa.Array) -> list[int]:
    indexes: list[int] = pc.indices_nonzero(mask).to_numpy().tolist()
    return indexes


def bytes_of(texts: pa.Array) -> pa.Buffer:
    """The bytes of some strings, end to end."""
    _, offsets, data = texts.buffers()
    edges = np.frombuffer(offsets, np.int32)[texts.offset :]
    return data[int(edges[0]) : int(edges[len(texts)])]


def has_only(texts: pa.Array, first: str, last: str) -> bool:
    """Whether every character lies between two of ASCII."""
    units = np.frombuffer(bytes_of(texts), np.uint8)
    return not len(units) or bool(ord(first) <= units.min() and units.max() <= ord(last))


def from_text(
    texts: pa.Array, kind: pa.DataType, spelling: Spelling | None
) -> tuple[pa.Array, Reasons]:
    """Nulls stay null, and bad values become so. With no `spelling`, none is offered as a cure."""
    if class_of(kind) in (str, bytes):
        return texts.cast(kind), {}
    rule = rule_for(kind, spelling)
    with suppress(pa.ArrowInvalid):
        if (values := rule.shortcut(texts)) is not None:
            return values, {}
    values = pa.nulls(len(texts), held_as(kind))
    for pattern, cast in rule.lanes:
        fits = pc.match_substring_regex(texts, f"^(?:{pattern})$")
        if fits.true_count + texts.null_count == len(texts):
            return _merged(cast(texts), values), {}
        if fits.true_count:
            none = pa.scalar(None, pa.string())
            values = _merged(cast(pc.if_else(fits, texts, none)), values)
            texts = pc.if_else(fits, none, texts)

    encoded = texts.dictionary_encode()
    parsed, reasons = list[Any](), {}
    for code, text in enumerate(encoded.dictionary.to_pylist()):
        try:
            parsed.append(rule.parse(text.strip()))
        except ValueError as error:
            parsed.append(None)
            reasons[code] = f"{shown(text)} {error}"
    others = pa.array(parsed, held_as(kind)).take(encoded.indices)
    bad = pc.and_(others.is_null(), texts.is_valid())
    codes = encoded.indices.filter(bad).to_numpy().tolist()
    return _merged(others, values), dict(zip(indexes_of(bad), map(reasons.get, codes), strict=True))  # type: ignore[arg-type]


def _merged(values: pa.Array, others: pa.Array) -> pa.Array:
    return values if others.null_count == len(others) else pc.coalesce(values, others)


@functools.lru_cache(maxsize=256)
def rule_for(kind: pa.DataType, spelling: Spelling | None) -> Rule:
    makers: dict[Any, Callable[[Any, Spelling | None], Rule]] = {
        int: _integers,
        float: _floats,
        decimal.Decimal: _decimals,
        bool: _booleans,
        date: _dates,
        datetime: _timestamps,
    }
    return makers[class_of(kind)](kind, spelling)


def _cast_to(kind: pa.DataType) -> Callable[[pa.Array], pa.Array]:
    return lambda texts: texts.cast(kind)


def _cast_digits(kind: pa.DataType, least: Any, most: Any, texts: pa.Array) -> pa.Array | None:
    """Arrow would also take `0x10`, `nan`, a float that overflows, and the year 0."""
    if not has_only(texts, "-", "9"):
        return None
    values = texts.cast(kind)
    numbers = (values.view(pa.int32()) if kind == pa.date32() else values).drop_null().to_numpy()
    return values if ((least <= numbers) & (numbers <= most)).all() else None


def _misfit(what: str, text: str, spelling: Spelling | None, options: str = "") -> ValueError:
    cure = "mend it, or read the column as str"
    if spelling is not None and not re.search(r"\d", text):
        cure = "if it stands for no value, add it to null_values="
    elif spelling is not None and options:
        cure = f"say how it is written with {options}, or read the column as str"
    return ValueError(f"is not {what}; {cure}")


def _number_reader(what: str, spelling: Spelling | None, is_whole: bool) -> Callable[[str], str]:
    """Returns what checks a number, and spells it as Python does."""
    point, thousands, *_ = spelling or Spelling()
    digits, marks = r"\d+", {point: "."}
    if thousands is not None:
        gaps = " \xa0\u202f" if thousands.isspace() else thousands
        gap = f"[{re.escape(gaps)}]"
        digits = rf"(?:[1-9]\d{{0,2}}(?:{gap}\d{{2,3}})*{gap}\d{{3}}|\d+)"
        marks.update(dict.fromkeys(gaps, ""))
    mark = re.escape(point)
    if is_whole:
        digits += f"(?:{mark}00?)?"  # As pandas writes them. Three zeros could be thousands.
    else:
        digits = rf"(?:{digits}(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d{{1,4}})?"
    pattern = re.compile(f"[-+\u2212]?{digits}", re.ASCII)
    table = str.maketrans({**marks, "\u2212": "-"})

    def read(text: str) -> str:
        if not pattern.fullmatch(text):
            has_marks = re.fullmatch(r"-?\d+(?:[.,'’\s]\d+)+", text)
            raise _misfit(what, text, spelling, "decimal= and thousands=" if has_marks else "")
        return text.translate(table)

    return read


def _fraction_lane(
    whole: int, fraction: int, kind: pa.DataType, spelling: Spelling | None
) -> _Lane:
    point = (spelling or Spelling()).decimal

    def cast(texts: pa.Array) -> pa.Array:
        return (texts if point == "." else pc.replace_substring(texts, point, ".")).cast(kind)

    after = rf"(?:\x{{{ord(point):x}}}\d{{1,{fraction}}})?" if fraction else ""
    return _Lane((rf"-?\d{{1,{whole}}}" if whole else "0") + after, cast)


def _integers(kind: pa.DataType, spelling: Spelling | None) -> Rule:
    read, limits = _number_reader("a whole number", spelling, True), integer_range(kind)

    def parse(text: str) -> int:
        if not limits.min <= (number := decimal.Decimal(read(text))) <= limits.max:
            raise ValueError(f"does not fit in {kind}; read the column as decimal or str")
        return int(number)

    pattern = rf"{'-?' if limits.min else ''}\d{{1,{len(str(limits.max)) - 1}}}"
    shortcut = functools.partial(_cast_digits, kind, limits.min, limits.max)
    return Rule(parse, [_Lane(pattern, _cast_to(kind))], shortcut)


def integer_range(kind: pa.DataType) -> "np.iinfo[Any]":
    return np.iinfo(str(kind))


def largest_float(kind: pa.DataType) -> float:
    return float(np.finfo(f"float{kind.bit_width}").max)


def _floats(kind: pa.DataType, spelling: Spelling | None) -> Rule:
    read, largest = _number_reader("a number", spelling, False), largest_float(kind)

    def parse(text: str) -> float:
        if _INFINITY.fullmatch(text):
            return float(text)
        if abs(number := float(read(text))) > largest:
            raise ValueError(f"does not fit in a {kind.bit_width}-bit float; read it as str")
        return number

    pattern, cast = _fraction_lane(20, 25, pa.float64(), spelling)
    rule = Rule(parse, [_Lane(pattern, lambda texts: cast(texts).cast(kind))])
    if kind != pa.float64() or (spelling and spelling.decimal != "."):
        return rule
    return rule._replace(shortcut=functools.partial(_cast_digits, kind, -largest, largest))


def _decimals(kind: pa.DataType, spelling: Spelling | None) -> Rule:
    read, whole = _number_reader("a number", spelling, False), kind.precision - kind.scale
    exact = decimal.Context(kind.precision, traps=[decimal.Inexact, decimal.InvalidOperation])

    def parse(text: str) -> str:
        number = decimal.Decimal(read(text))
        try:
            padded = exact.quantize(number, decimal.Decimal(f"1e-{kind.scale}"))
        except ArithmeticError:
            raise ValueError(
                f"has more than {whole} digits before the point or {kind.scale} after it; "
                "give the column another precision and scale"
            ) from None
        return f"{padded if int(number.as_tuple().exponent) < -kind.scale else number:f}"

    return Rule(parse, [_fraction_lane(whole, kind.scale, pa.string(), spelling)])


def _booleans(kind: pa.DataType, spelling: Spelling | None) -> Rule:
    def parse(text: str) -> bool:
        if text.lower() not in _TRUTHS:
            raise _misfit("true or false", text, spelling)
        return _TRUTHS[text.lower()]

    return Rule(parse, [_Lane("[Tt]rue|[Ff]alse|TRUE|FALSE|0|1", _cast_to(kind))], _cast_to(kind))


def _moment(text: str, pattern: str | None) -> datetime:
    if pattern is not None:
        return datetime.strptime(text, pattern)
    found = next(filter(None, (each.fullmatch(text) for each in _MOMENTS)), None)
    if found is None:
        raise ValueError(text)
    month, zone = _MONTHS.get(found["month"].lower(), found["month"]), found["zone"] or ""
    clock = f"T{found['hour'] or 0:0>2}{found['rest'] or ''}{'Z' if zone.isalpha() else zone}"
    return datetime.fromisoformat(f"{found['year']}-{month:0>2}-{found['day']:0>2}{clock}")


def _dates(kind: pa.DataType, spelling: Spelling | None) -> Rule:
    pattern = spelling.date_format if spelling else None

    def parse(text: str) -> date:
        with suppress(ValueError):
            if (moment := _moment(text, pattern)).time() == time() or pattern:
                return moment.date()
        raise _misfit(f"a date like {pattern or '2026-12-31'}", text, spelling, "date_format=")

    if pattern:
        return Rule(parse)
    limits = ((each - _EPOCH.date()).days for each in (date.min, date.max))
    return Rule(
        parse, [_Lane(_DAY, _cast_to(kind))], functools.partial(_cast_digits, kind, *limits)
    )


def _timestamps(kind: pa.DataType, spelling: Spelling | None) -> Rule:
    pattern, digits = spelling.timestamp_format if spelling else None, _FRACTION_DIGITS[kind.unit]

    def parse(text: str) -> int:
        try:
            moment = _moment(text, pattern)
            in_utc = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
        except (ValueError, OverflowError):
            what = f"a time like {pattern or '2026-12-31T23:59:59.999999Z'}"
            raise _misfit(what, text, spelling, "timestamp_format=") from None
        if moment.tzinfo and not kind.tz:
            raise ValueError("has a time zone, and the column has none; read it as timestamp")
        ticks, lost = divmod((in_utc - _EPOCH) // timedelta(microseconds=1) * 10**digits, 10**6)
        if lost or abs(ticks) >= 2**63:
            raise ValueError(f"does not fit in {kind}; read the column as timestamp")
        return int(ticks)

    hour = r"(?:[01]\d|2[0-3])"
    fraction = rf"(?:\.\d{{1,{min(digits, 6)}}})?" if digits else ""
    local = rf"{_DAY}[T ]{hour}:[0-5]\d:[0-5]\d{fraction}"
    lanes = [_Lane(local, lambda texts: texts.cast(pa.timestamp(kind.unit)).cast(kind))]
    if kind.tz:
        lanes.insert(0, _Lane(rf"{local}(?:Z|[-+]{hour}:[0-5]\d)", _cast_to(kind)))
    return Rule(parse, [] if pattern else lanes)
