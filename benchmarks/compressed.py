"""One big compressed file, on one worker and on two."""

import os
import shutil
from functools import partial

from benchmarks import data, jobs, stages
from benchmarks.processes import once


def compressed(bench):
    for suffix, megabytes in ((".gz", 1000), (".bz2", 200)):
        size = megabytes * bench.scale
        path, lines = data.text("log", size, suffix=suffix)
        index = data.FOLDER / "index"
        shutil.rmtree(index, ignore_errors=True)
        _traffic(bench, path, lines, int(size * data.MB), index, suffix)

        # bzip2 is read with its kept survey, and gzip with none.
        options = {"output": "text", "lines": lines, "desired_bundle_size": _sixteenth(size)}
        options |= {"index_dir": index} if suffix == ".bz2" else {}
        parsed = {"parse": True, "cores": 2}
        alone = 48 if suffix == ".gz" else 17
        for label, workers, share in (("1 worker", 1, 1.15), ("2 workers", 2, 0.7)):
            how = {"workers": workers, "about": share * alone, **parsed}
            bench.add(f"{suffix} json, {label}", jobs.ours, path, **how, **options)
        aside = {"most_repeats": 1, **parsed}
        bench.add(f"{suffix} json, in process", jobs.ours, path, about=alone, **aside, **options)
        peer = {"workers": 2, "about": 2 * alone, **aside}
        bench.add(f"{suffix} json, ReadFromText", jobs.beams, path, **peer)
        if suffix == ".bz2":
            bench.add("empty pipeline, 2 workers", jobs.floor, 0, workers=2, cores=2)
        bench.run()
        for other in ("1 worker", "in process", "ReadFromText"):
            bench.ratio(f"{suffix} json, 2 workers", f"{suffix} json, {other}")


def surveyed(bench):
    """What a gzip's survey costs on one worker. It depends on how fast the content inflates."""
    size = 1000 * bench.scale
    for kind, name in (("log", "log"), ("json", "random words")):
        path, lines = data.text(kind, size, suffix=".gz")
        options = {"output": "text", "lines": lines, "desired_bundle_size": _sixteenth(size)}
        bench.add(peer := f"{name}, ReadFromText", jobs.beams, path, about=55)
        bench.add(f"{name}, surveyed", jobs.ours, path, about=14, **options)
        bench.add(f"{name}, one pass", jobs.ours, path, about=10, split_compressed=False, **options)
        bench.run()
        bench.ratio(f"{name}, surveyed", peer)
        bench.ratio(f"{name}, one pass", peer)


def _sixteenth(megabytes):
    return int(megabytes * data.MB / 16)


def _traffic(bench, path, lines, decoded, index, suffix):
    for ranges in (4, 64):
        shutil.rmtree(index, ignore_errors=True)
        options = {"index_dir": index, "desired_bundle_size": decoded // ranges}
        for kind in ("first read", "kept survey"):
            found = once(partial(stages.survey_and_read, path, split_compressed=True, **options))
            assert found["lines"] == lines
            bench.say(
                f"{suffix}, {found['ranges']} ranges, {kind}",
                f"fetched {found['bytes_stored'] / os.path.getsize(path):.3f}x, "
                f"decoded {found['bytes_decoded'] / decoded:.3f}x, "
                f"survey {found['seconds']:.2f} s in {found['pieces']} pieces, "
                f"{found['peak_mb']:.0f} MB",
            )
