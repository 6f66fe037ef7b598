"""Tells Beam that our records are rows."""

from apache_beam import coders
from apache_beam.typehints import schemas

from beam_textstream import records


def register_row(row_type: type) -> None:
    """What `coders.registry.register_row` does, in the releases of Beam that have it."""
    coders.registry.register_coder(row_type, coders.RowCoder)
    schemas.typing_to_runner_api(row_type)


def register_records(_beam: object) -> None:
    for name in ("Line", "BytesLine", "LineRow", "BytesLineRow", "ReadFailure"):
        register_row(getattr(records, name))
