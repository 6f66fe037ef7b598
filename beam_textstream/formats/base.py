"""What the stages ask of a format, and the arguments that every format takes."""

import abc
import dataclasses
import functools
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from beam_textstream.framing.alphabets import Indexes
from beam_textstream.framing.blocks import Block
from beam_textstream.framing.cutter import Mark
from beam_textstream.framing.dialect import Dialect
from beam_textstream.settings import setting

if TYPE_CHECKING:
    import pyarrow as pa

    from beam_textstream.formats.schema import Schema
    from beam_textstream.options import Options

Reasons = dict[int, str]  # Why the records or values at some indexes are bad.

_PLACES = {"path": "str", "key": "str", "line_number": "int?", "offset": "int?"}


class Sample(NamedTuple):
    """A file's first decoded bytes, after any byte-order mark and `skip_header_lines`."""

    data: bytes
    start: Mark
    dialect: Dialect
    is_whole: bool  # The file ends here, and is not growing.
    is_last: bool  # No bigger sample is to be had.


class Header(NamedTuple):
    """What a file's start says about all of its records."""

    dialect: Dialect
    body: Mark  # The first record to read.
    columns: Any = None  # Whatever `parse` needs of it. It is hashable, and is pickled.
    passed_over: int = 0  # The records above the header.


class Parsed(Protocol):
    """What a format makes of a block. A record in neither `indexes` nor `reasons` is skipped."""

    indexes: Indexes  # The record that each row came from.
    reasons: Reasons  # By record.

    def fill(self, name: str, values: Indexes | Sequence[str] | str | None) -> None:
        """Adds a column of `from_source`: a value for each row, or one for them all."""

    def finish(self, output: str) -> Iterable[Any]:
        """Drops the bad rows, from `indexes` too, and returns "dicts", "rows" or "arrow"."""


@dataclasses.dataclass(frozen=True)
class Format(abc.ABC):
    """A way to write rows as text. Once it is built, `schema` is a `Schema` or None."""

    schema: Any = setting(None, "the columns, such as id:int,day:date?")
    _: dataclasses.KW_ONLY
    from_source: Mapping[str, str] | None = setting(
        None, 'columns to fill from where a record lies, such as {"line": "line_number"}'
    )
    extra: Literal["fail", "ignore"] | None = setting(
        None, "what a column outside the schema does; by default it fails if that was inferred"
    )

    @abc.abstractmethod
    def parse(self, block: Block, columns: Any, options: "Options") -> Parsed:
        """Parses records. `columns` is that of the file's `Header`.

        Raises:
            UnicodeDecodeError: If any record is not text. It is then called without those.
        """

    @abc.abstractmethod
    def infer(self, records: Sequence[dict[str, Any]]) -> "list[pa.Field]":
        """Returns columns that hold some records, as `parse` gives them with no schema."""

    @property
    def implied_options(self) -> dict[str, Any]:
        """The reader's options that this format sets, where the user does not."""
        return {}

    def check(self, options: "Options") -> None:
        """Raises ValueError for a reader's option that makes no sense with this format."""
        if options.separator or options.quotechar or options.escapechar:
            raise ValueError(
                f"separator, quotechar and escapechar are for Csv, not {type(self).__name__}"
            )

    def dialect(self, lines: Dialect) -> Dialect:
        """Returns how records end. A format whose records are not lines sets `framing`."""
        return lines

    def read_header(self, sample: Sample, options: "Options") -> Header | None:
        """Returns what a file's start says, or None to be given more of it.

        Raises:
            Fault: Of the kind `schema`, if the file cannot be read with this format.
        """
        return Header(sample.dialect, sample.start)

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
        if self.extra not in (None, "fail", "ignore"):
            raise ValueError(f"extra must be 'fail' or 'ignore', not {self.extra!r}")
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

    @property
    def fails_on_extra(self) -> bool:
        """Whether a column or key outside the schema is a failure."""
        if self.schema is None or "extra" in self.places.values():
            return False
        return self.extra == "fail" or (self.extra is None and self.schema.is_inferred)

    def describe(self) -> dict[str, Any]:
        """Returns JSON-safe values that are equal if two formats read alike. They are stored."""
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
        from beam_textstream.formats.schema import Schema, children

        schema = Schema.of(given)
        for name, place in self.places.items():
            (natural,) = Schema.of({name: _PLACES.get(place, "str?")}).arrow
            if name in schema.arrow.names:
                if children(schema.arrow.field(name).type):
                    raise TypeError(f"from_source cannot fill the nested column {name!r}")
            elif schema.declared is None:
                schema = dataclasses.replace(schema, arrow=schema.arrow.append(natural))
            else:
                raise ValueError(
                    f"from_source fills {name!r}; add it to {schema.declared.__name__}"
                )
        if len(schema.arrow) == len(self.places):
            raise ValueError("the schema needs a column that is not filled by from_source")
        return schema
