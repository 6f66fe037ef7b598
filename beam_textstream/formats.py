"""The formats that make records into typed rows. Only one with a schema imports pyarrow."""

import dataclasses
import functools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    import pyarrow as pa

    from beam_textstream.schema import Schema

_PLACES = {"path": "str", "key": "str", "line_number": "int?", "offset": "int?"}


class Spelling(NamedTuple):
    """How values that are not text are written as text."""

    decimal: str = "."
    thousands: str | None = None
    date_format: str | None = None
    timestamp_format: str | None = None


@dataclasses.dataclass(frozen=True)
class Format:
    """What `Csv` and `JsonLines` share. Once it is built, `schema` is a `Schema` or None."""

    schema: Any = None
    _: dataclasses.KW_ONLY
    from_source: Mapping[str, str] | None = dataclasses.field(default=None, hash=False)

    def __post_init__(self) -> None:
        if not isinstance(self.from_source, Mapping | None):
            raise TypeError("from_source must be a mapping, such as {'file': 'path'}")
        for name, place in self.places.items():
            is_known = place in _PLACES or re.fullmatch(r"metadata\..+", str(place))
            if not (isinstance(name, str) and is_known):
                raise ValueError(
                    f"from_source cannot fill {name!r} from {place!r}; "
                    f"the choices are {', '.join(_PLACES)} and metadata.NAME"
                )
        if self.schema is not None:
            object.__setattr__(self, "schema", self._with_places(self.schema))

    @property
    def places(self) -> dict[str, str]:
        """The columns that are filled from where a record lies."""
        return dict(self.from_source or {})

    @functools.cached_property
    def fields(self) -> "list[pa.Field]":
        """The schema's columns that are read from the record itself."""
        places = self.places
        return [each for each in self.arrow_schema if each.name not in places]

    @property
    def arrow_schema(self) -> "pa.Schema":
        """The schema of `output="arrow"`, which is also what `WriteToParquet` asks for."""
        if self.schema is None:
            raise ValueError("this format has no schema")
        return self.schema.arrow

    def describe(self) -> dict[str, Any]:
        """Returns JSON-safe values that are equal if and only if two formats read alike."""
        settings = {
            each.name: list(value) if isinstance(value, tuple) else value
            for each in dataclasses.fields(self)
            if (value := getattr(self, each.name)) != each.default
        }
        schema = self.schema and self.schema.describe()
        return {
            **settings,
            "type": type(self).__name__,
            "schema": schema,
            "from_source": self.places,
        }

    def _with_places(self, given: Any) -> "Schema":
        from beam_textstream.schema import Schema, children

        schema = Schema.of(given)
        for name, place in self.places.items():
            (natural,) = Schema.of({name: _PLACES.get(place, "str?")}).arrow
            if name in schema.arrow.names:
                if children(schema.arrow.field(name).type):
                    raise TypeError(f"from_source cannot fill the nested column {name!r}")
            elif schema.declared is None:
                schema = Schema(schema.arrow.append(natural))
            else:
                raise ValueError(
                    f"from_source fills {name!r}; add it to {schema.declared.__name__}"
                )
        if len(schema.arrow) == len(self.places):
            raise ValueError("the schema needs a column that is not filled by from_source")
        return schema


@dataclasses.dataclass(frozen=True)
class JsonLines(Format):
    """One JSON object a record. docs/csv-and-json.md has the rules.

    Args:
        schema: A `NamedTuple` class, a `pyarrow.Schema`, or a mapping of names to type words.
            With None it is inferred from a sample, but for `output="dicts"`, which needs none.
        from_source: Columns to fill with a record's `path`, `key`, `line_number`, `offset` or
            `metadata.NAME`.
    """


@dataclasses.dataclass(frozen=True)
class Csv(Format):
    """Separated values, whose columns are found by name. docs/csv-and-json.md has the rules.

    Args:
        schema: As for `JsonLines`, as is `from_source`.
        header: If false, the columns are those of the schema, in its order.
        null_values: What stands for None in an optional column.
        decimal: The mark before a fraction.
        thousands: The mark between groups of digits.
        date_format: For `strptime`, as is `timestamp_format`. The default is ISO 8601.
    """

    _: dataclasses.KW_ONLY
    header: bool = True
    null_values: Sequence[str] = ("",)
    decimal: str = "."
    thousands: str | None = None
    date_format: str | None = None
    timestamp_format: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.header, bool):
            raise TypeError("header must be True or False; to skip lines, pass skip_header_lines")
        nulls = (self.null_values,) if isinstance(self.null_values, str) else self.null_values
        if not all(isinstance(each, str) for each in nulls):
            raise TypeError(f"null_values must be strings, not {nulls!r}")
        object.__setattr__(self, "null_values", tuple(sorted(nulls)))
        _check_mark("decimal", self.decimal)
        if self.thousands is not None:
            _check_mark("thousands", self.thousands)
        if self.decimal == self.thousands:
            raise ValueError(f"decimal and thousands are both {self.decimal!r}; set each")
        for name in ("date_format", "timestamp_format"):
            if (pattern := getattr(self, name)) is not None:
                _check_time_format(name, pattern)
        for field in self.fields if self.schema else ():
            if field.type.num_fields:
                raise TypeError(f"column {field.name!r} is nested, which CSV cannot hold")

    @property
    def spelling(self) -> Spelling:
        return Spelling(self.decimal, self.thousands, self.date_format, self.timestamp_format)


_FORMATS: dict[str, type[Format]] = {"csv": Csv, "jsonl": JsonLines, "json": JsonLines}


def format_from_config(config: str | Mapping[str, Any]) -> Format:
    """Builds a format from plain values, as YAML and the command have them.

    Args:
        config: `"csv"` or `"jsonl"`, or a mapping with that as `type` beside the format's own
            arguments. `schema` may also be text, such as `"id:int,day:date?"`.
    """
    arguments: dict[str, Any] = dict(config) if isinstance(config, Mapping) else {"type": config}
    name = arguments.pop("type", None)
    kind = _FORMATS.get(str(name).lower())
    if kind is None:
        raise ValueError(f"the type of a format must be 'csv' or 'jsonl', not {name!r}")
    known = [each.name for each in dataclasses.fields(kind)]
    if unknown := [each for each in arguments if each not in known]:
        raise ValueError(f"{name} has no setting {unknown[0]!r}; it has {', '.join(known)}")
    if isinstance(text := arguments.get("schema"), str):
        pairs = [each.rpartition(":") for each in re.split(r",(?! *\d+\))", text)]
        arguments["schema"] = {column.strip(): word.strip() for column, _, word in pairs}
        if "" in arguments["schema"] or len(arguments["schema"]) < len(pairs):
            raise ValueError("schema must give each name once, with a type: 'id:int,day:date?'")
    return kind(**arguments)


@functools.lru_cache(maxsize=64)
def columns_named(names: tuple[str, ...], columns: tuple[str, ...]) -> list[list[int]]:
    """Returns, for each name, the columns that go by it. Exact matches hide the others."""
    exact: dict[str, list[int]] = {name: [] for name in names}
    near = defaultdict[str, list[int]](list)
    for index, column in enumerate(columns):
        (exact[column] if column in exact else near[_fold(column)]).append(index)
    return [exact[name] or near.get(_fold(name), []) for name in names]


def _fold(name: str) -> str:
    """Returns what is left of a name when the differences that do not count are gone."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFC", name).strip().casefold())


def _check_mark(name: str, mark: object) -> None:
    if not (isinstance(mark, str) and re.fullmatch(r"[^\w+-]|_", mark)):
        raise ValueError(f"{name} must be one character that is no digit or sign, not {mark!r}")


def _check_time_format(name: str, pattern: str) -> None:
    moment = datetime(2026, 12, 31, tzinfo=UTC)
    try:
        is_whole = datetime.strptime(moment.strftime(pattern), pattern).year == moment.year
    except (ValueError, TypeError, re.error):
        is_whole = False
    if not is_whole or "%Z" in pattern:  # `strptime` reads a zone's name, and then ignores it.
        raise ValueError(
            f"{name} must be a strptime format with a year and no %Z, such as '%d/%m/%Y', "
            f"not {pattern!r}"
        )
