"""Everything that differs between the supported versions of Beam.

Beam is imported only inside the functions, as importing it calls one of them.
"""

from beam_textstream import records


def register_row(row_type: type) -> None:
    """What `coders.registry.register_row` does, in the versions that have it."""
    from apache_beam import coders
    from apache_beam.typehints import schemas

    coders.registry.register_coder(row_type, coders.RowCoder)
    schemas.typing_to_runner_api(row_type)


def register_records(_beam: object) -> None:
    register_row(records.LineRow)
    register_row(records.BytesLineRow)
    if restores_row_classes():  # Else these are better pickled, so that they stay what they are.
        for each in (records.Line, records.BytesLine, records.ReadFailure):
            register_row(each)


def restores_row_classes() -> bool:
    """Older versions decode a row into a class of their own making, with only the same fields."""
    from apache_beam import coders

    return coders.registry.get_coder(records.LineRow).to_type_hint() is records.LineRow
