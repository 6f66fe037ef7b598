"""Which cutter a dialect needs."""

from beam_textstream.framing.contextual import ContextualFramer
from beam_textstream.framing.cutter import Cutter, Mark, RecordCutter
from beam_textstream.framing.dialect import Dialect
from beam_textstream.framing.multiline import MultilineCutter


def cutter_for(dialect: Dialect, mark: Mark, start: int, limit: int, body: int) -> RecordCutter:
    """Returns what takes the bytes from `mark` on, and gives the records from `start` on.

    Args:
        limit: The most bytes in a record.
        body: The offset of the file's first record to be read.
    """
    if isinstance(framer := dialect.framer, ContextualFramer):
        return framer.cutter(dialect, mark, start, limit)
    if dialect.record_start is None:
        return Cutter(dialect, mark, start, limit)
    return MultilineCutter(dialect, mark, start, limit, body)
