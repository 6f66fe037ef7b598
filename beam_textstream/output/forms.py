"""Which form the options ask for. A new form joins here."""

import dataclasses
from collections.abc import Sequence

from beam_textstream.find.sources import Source
from beam_textstream.options import Options
from beam_textstream.output import lines
from beam_textstream.output.form import Form
from beam_textstream.output.typed import Typed


def with_schema(options: Options, sources: Sequence[Source] | None) -> Options:
    """Returns the options with all that their form needs. `sources` is None if not known yet."""
    format_ = options.format
    if format_ is None or format_.schema is not None or options.output == "dicts":
        return options
    if sources is None or not all(isinstance(each.path, str) for each in sources):
        raise ValueError(
            "the files are not known until the job runs, so no schema can be inferred; "
            "give one, or pass output='dicts'"
        )
    from beam_textstream.output.inference import infer

    untyped = dataclasses.replace(options, output="dicts")
    return dataclasses.replace(options, format=infer(sources, untyped, form_for(untyped)))


def form_for(options: Options) -> Form:
    if options.format is not None:
        return Typed(options, options.format)
    if options.output == "arrow":
        from beam_textstream.output.arrow import ArrowLines  # pyarrow is slow to import.

        return ArrowLines(options)
    forms = {"keyed": lines.KeyedLines, "text": lines.Texts, "rows": lines.LineRows}
    return forms[options.output](options)
