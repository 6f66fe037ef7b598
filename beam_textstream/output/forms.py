"""Which form the options ask for. A new form joins here."""

from collections.abc import Sequence

from beam_textstream.find.sources import Source
from beam_textstream.options import Options
from beam_textstream.output import lines
from beam_textstream.output.form import Form


def with_schema(options: Options, sources: Sequence[Source] | None) -> Options:
    """Returns the options with all that their form needs. `sources` is None if not known yet."""
    return options


def form_for(options: Options) -> Form:
    if options.output == "arrow":
        from beam_textstream.output.arrow import ArrowLines  # pyarrow is slow to import.

        return ArrowLines(options)
    forms = {"keyed": lines.KeyedLines, "text": lines.Texts, "rows": lines.LineRows}
    return forms[options.output](options)
