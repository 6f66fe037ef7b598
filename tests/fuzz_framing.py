"""Coverage-guided fuzzing of the framing against the naive reader. Run it with `make fuzz`."""

import sys

import atheris

with atheris.instrument_imports(include=["beam_textstream"], enable_loader_override=False):
    from beam_textstream.framing.blocks import Block
    from beam_textstream.framing.cutter import Cutter, Mark, Unfinished
    from beam_textstream.framing.dialect import Dialect

from tests.support.oracle import has_open_quote, naive_read

CHARACTERS = 'a\n\r"\\,|ポ表\u300a'
ENCODINGS = ["utf-8", "utf-16-le", "utf-32-be", "shift_jis", "gb18030"]


def check(data):
    source = atheris.FuzzedDataProvider(data)

    def text_of(length):
        return "".join(CHARACTERS[byte % len(CHARACTERS)] for byte in source.ConsumeBytes(length))

    encoding = source.PickValueInList(ENCODINGS)
    options = source.PickValueInList(
        [{}, {"universal_newlines": True}, {"quotechar": '"'}, {"delimiter": text_of(3)[:2] or "|"}]
    )
    if source.ConsumeBool() and "\\" not in options.get("delimiter", ""):
        options["escapechar"] = "\\"
    step, start = source.ConsumeIntInRange(1, 9), source.ConsumeIntInRange(0, 20)
    text = text_of(80)
    newline = "\r" if "\r" in text and "\n" not in text and set(options) <= {"escapechar"} else "\n"
    stored = text.encode(encoding)

    cutter = Cutter(Dialect(encoding, newline=newline, **options), Mark(0, 1), start, 1000)
    items = [
        item for at in range(0, len(stored), step) for item in cutter.feed(stored[at : at + step])
    ]
    items += cutter.finish()
    found = [
        record
        for block in items
        if isinstance(block, Block)
        for record in zip(block.texts(), block.offsets(), block.line_numbers(), strict=True)
    ]

    expected = [record for record in naive_read(text, encoding, **options) if record[1] >= start]
    if expected and "quotechar" in options and has_open_quote(text, **options):
        assert isinstance(items[-1], Unfinished)
        assert items[-1][:2] == expected.pop()[1:]
    assert found == expected, (text, encoding, options, step, start)


if __name__ == "__main__":
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
