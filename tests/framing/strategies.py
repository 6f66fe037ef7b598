"""Random files, random cuts, and a way to read the one at the other."""

import tempfile
from pathlib import Path
from unittest import mock

from hypothesis import strategies as st

from beam_textstream.framing import blocks
from beam_textstream.storage import readahead
from tests.support.driver import drive
from tests.support.samples import COMPRESSORS, in_members

# Each has characters with a byte that, alone, would be a delimiter, a quote or an escape.
ENCODINGS = {
    "utf-8": "é\u2028😀",
    "utf-16-le": "\u0a41\u0100\u220d😀",
    "utf-16-be": "\u0a41\u0100\u220d😀",
    "utf-32-le": "\u0a00😀",
    "utf-32-be": "\u0a00😀",
    "cp1252": "é€",
    "cp037": "é\x85",
    "shift_jis": "ポ表倒ｱ",
    "gbk": "亅乗丂",
    "gb18030": "亅乗😀",
    "big5": "許弋",
    "euc_jp": "あ丂",
}
UNQUOTED = st.one_of(
    st.just({}),
    st.just({"universal_newlines": True}),
    st.sampled_from(["|", "||", "\n\n", "a|a", "|a|", "\r\n", "\n", "\\|"]).map(
        lambda delimiter: {"delimiter": delimiter}
    ),
)
FRAMINGS = UNQUOTED | st.sampled_from([",", "|"]).map(
    lambda separator: {"quotechar": '"', "separator": separator}
)


@st.composite
def files(draw, framings=FRAMINGS):
    encoding = draw(st.sampled_from(["utf-8", "utf-8", "utf-8", *ENCODINGS]))
    options = {
        **draw(framings),
        "escapechar": draw(st.sampled_from([None, None, "\\"])),
        "keep_ends": draw(st.booleans()),
        "skip_header_lines": draw(st.sampled_from([0, 0, 1, 2])),
    }
    marks = [options.get(name) for name in ("delimiter", "quotechar", "separator", "escapechar")]
    tokens = [*filter(None, marks * 2), *"a\n\n\r|", "\r\n", *ENCODINGS[encoding]]
    tokens = [t for t in tokens if t != "|" or options.get("separator") != ","]
    text = "".join(draw(st.lists(st.sampled_from(tokens), max_size=40)))
    # With no mark, a few odd characters can look like another encoding, and be refused.
    is_marked = encoding.startswith(("utf-16", "utf-32")) or draw(st.booleans())
    mark = "\ufeff".encode(encoding) if encoding.startswith("utf") and is_marked else b""
    return text, encoding, mark, options


@st.composite
def logs(draw):
    """Files with a `record_start`. Some of the patterns could span lines, or match nothing."""
    text, encoding, mark, options = draw(files(UNQUOTED))
    pattern = draw(st.sampled_from(["a", r"\s*a", "[^a]", "$", r".*a\Z", "(?<!\n)a", "", "z"]))
    return text, encoding, mark, {**options, "record_start": pattern}


cuts = st.fixed_dictionaries(
    {
        "seed": st.integers(0, 2**16),
        "block": st.sampled_from([1, 2, 3, 7, 1000]),
        "desired_bundle_size": st.sampled_from([1, 2, 3, 5, 11, 10**6]),
    }
)


def read(data, cut, short_reads=1000, name="f", **options):
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(readahead, "LOCAL_READ_BYTES", short_reads),
        mock.patch.object(blocks, "PIECE_BYTES", [1, 4, 1000][cut["seed"] % 3]),
    ):
        Path(folder, name).write_bytes(data)
        return drive(Path(folder, name), **cut, **options)


def read_compressed(data, cut, suffix, member_bytes, **options):
    stored = in_members(COMPRESSORS[suffix], data, member_bytes)
    with mock.patch("beam_textstream.plan.survey.SMALLEST_COMPRESSED_PIECE", 40):
        return read(stored, cut, short_reads=7, name=f"f.{suffix}", **options)


def positions_in(result, output):
    """The texts of an output, with their offsets and line numbers if it has them."""
    if output == "keyed":
        return result.positions
    if output == "text":
        return [(text,) for text in result.elements]
    if output == "rows":
        return [(row.text, row.offset, row.line_number) for row in result.elements]
    for batch in result.elements:
        batch.validate(full=True)
    rows = [row for batch in result.elements for row in batch.to_pylist()]
    return [(row["text"], row["offset"], row["line_number"]) for row in rows]
