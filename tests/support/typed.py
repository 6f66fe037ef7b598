"""Reads typed records in each form of output, and brings them to one."""

import io

import pyarrow as pa

from beam_textstream import LineReader
from tests.support.driver import drive

OUTPUTS = ("dicts", "rows", "keyed", "arrow")


def as_dicts(elements, output):
    if output == "arrow":
        for batch in elements:
            batch.validate(full=True)
        rows = [(row, batch.schema) for batch in elements for row in batch.to_pylist()]
        return [_from_arrow(row, pa.struct(schema)) for row, schema in rows]
    return [_plain(each[1] if output == "keyed" else each) for each in elements]


def _plain(value):
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {name: _plain(each) for name, each in value.items()}
    return list(map(_plain, value)) if isinstance(value, list) else value


def _from_arrow(value, kind):
    if value is None or not kind.num_fields:
        return value
    if pa.types.is_struct(kind):
        return {field.name: _from_arrow(value[field.name], field.type) for field in kind}
    if pa.types.is_map(kind):
        return {name: _from_arrow(each, kind.item_type) for name, each in value}
    return [_from_arrow(each, kind.value_type) for each in value]


def read_as(output, source, format_, **options):
    result = drive(source, format=format_, output=output, dead_letters=True, **options)
    return as_dicts(result.elements, output), result.failures


def in_every_form(source, format_, **options):
    """Returns the rows as dicts and the failures, on which all the forms must agree."""
    first, *others = (read_as(output, source, format_, **options) for output in OUTPUTS)
    assert others == [first] * len(others)
    return first


def read_text(text, format_, output="dicts", **options):
    """Reads text in memory, which is quick. Returns the elements and the failures."""
    data, failures = io.BytesIO(text.encode() if isinstance(text, str) else text), []
    reader = LineReader(data, format=format_, output=output, on_failure=failures.append, **options)
    return list(reader), failures
