"""The drop-in: Beam's own tests of its readers, imported and pointed at ours."""

import gzip
import inspect
from types import SimpleNamespace

import apache_beam as beam
import pytest
from apache_beam.io import textio as theirs
from apache_beam.io import textio_test
from apache_beam.io.filesystem import CompressionTypes
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing import test_pipeline

from beam_textstream import textio as ours
from tests.support.pipelines import FN_RUNNER, collect, run


def _pipeline(options=None):
    return test_pipeline.TestPipeline(runner=FN_RUNNER, options=options or PipelineOptions([]))


class TestBeamsOwnSuite(textio_test.TextSourceTest):
    @pytest.fixture(autouse=True)
    def use_our_transforms(self, monkeypatch):
        for name in ours.__all__:
            monkeypatch.setattr(textio_test, name, getattr(ours, name))
        monkeypatch.setattr(textio_test, "TestPipeline", _pipeline)
        # Some tests read this constant. None may build the source.
        monkeypatch.setattr(
            textio_test, "TextSource", SimpleNamespace(DEFAULT_READ_BUFFER_SIZE=8192)
        )

    def _run_read_test(
        self, pattern, expected, buffer_size=100, compression=CompressionTypes.UNCOMPRESSED, **marks
    ):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("beam_textstream.storage.readahead.LOCAL_READ_BYTES", buffer_size)
            read = ours.ReadFromText(pattern, compression_type=compression, **marks)
            self.assertCountEqual(expected, collect(read))

    def _read_skip_header_lines(self, pattern, skip_header_lines):
        return collect(ours.ReadFromText(pattern, skip_header_lines=skip_header_lines))


# The rest build Beam's private source themselves, so they cannot reach our code.
for _name, _test in vars(textio_test.TextSourceTest).items():
    if _name.startswith("test") and " TextSource(" in inspect.getsource(_test):
        setattr(TestBeamsOwnSuite, _name, None)


def test_all_of_beams_tests_that_can_apply_are_run():
    names = [name for name in dir(TestBeamsOwnSuite) if name.startswith("test")]
    assert sum(getattr(TestBeamsOwnSuite, name) is not None for name in names) >= 60


@pytest.mark.parametrize("name", ours.__all__)
def test_signatures_are_beams(name):
    def shape(module):
        parameters = inspect.signature(getattr(module, name).__init__).parameters.values()
        return [(each.name, each.kind, each.default) for each in parameters]

    assert shape(ours) == shape(theirs)


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"delimiter": b"\n"},
        {"strip_trailing_newlines": False},
        {"escapechar": b"\\", "skip_header_lines": 1},
        {"coder": beam.coders.BytesCoder()},
    ],
    ids=str,
)
def test_results_and_coders_are_beams(put, tmp_path, arguments):
    put("d/mark", b"\xef\xbb\xbfa\r\nb\rc\\\nd\\\r\n\r")
    put("d/plain.lz4", b"h\nplain\n")
    put("d/returns", b"a\rb\r")
    put("d/.wide", "ab\ncd\n".encode("utf-16-le"))
    put("d/{x,y}/z.gz", gzip.compress(b"h\nz\n"))

    def build(pipeline):
        outputs = tuple(
            pipeline
            | module.__name__ >> module.ReadFromTextWithFilename(f"{tmp_path}/d/**", **arguments)
            for module in (ours, theirs)
        )
        assert outputs[0].element_type == outputs[1].element_type
        return outputs

    mine, beams, _ = run(build)
    assert sorted(mine) == sorted(beams)
    assert len({path for path, _ in mine}) >= 3


def test_a_missing_file_is_ignored_where_beam_ignores_it(tmp_path):
    missing = str(tmp_path / "nope")
    assert run(lambda p: p | beam.Create([missing]) | ours.ReadAllFromText())[0] == []
    assert collect(ours.ReadFromText(missing, validate=False)) == []
    with pytest.raises(OSError, match="No files found"):
        ours.ReadFromText(missing)


def test_a_truncated_stream_is_an_error_where_beam_is_silent(put):
    path = put("f.gz", gzip.compress(b"a\nb\n")[:-4])
    assert collect(theirs.ReadFromText(path)) == ["a", "b"]
    with pytest.raises(Exception, match="truncated"):
        collect(ours.ReadFromText(path))


def test_a_bracketed_name_is_that_file_where_beam_reads_another(put):
    put("a1.txt", "other\n")
    path = put("a[1].txt", "named\n")
    assert [collect(module.ReadFromText(path)) for module in (ours, theirs)] == [
        ["named"],
        ["other"],
    ]
