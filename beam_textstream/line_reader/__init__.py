"""The four stages with no pipeline, driven by an iterator that can stop and resume."""

from beam_textstream.line_reader.reader import LineReader

__all__ = ["LineReader"]
