"""One big compressed file, on one worker and on two."""

import os
import shutil
from functools import partial

from benchmarks import data, jobs
from benchmarks.processes import once


def compressed(bench):
    for suffix, megabytes in ((".gz", 1000), (".bz2", 200)):
        size = megabytes * bench.scale
        path, lines = data.text("json", size, suffix=suffix)
        index = data.FOLDER / "index"
        shutil.rmtree(index, ignore_errors=True)
        _traffic(bench, path, lines, int(size * data.MB), index, suffix)

        # bzip2 is read with its kept survey, and gzip with none.
        options = {
            "output": "text",
            "lines": lines,
            "desired_bundle_size": int(size * data.MB / 16),
        }
        options |= {"index_dir": index} if suffix == ".bz2" else {}
        parsed = {"parse": True, "cores": 2}
        alone = 55 if suffix == ".gz" else 26
        for label, workers, share in (("1 worker", 1, 1.15), ("2 workers", 2, 0.7)):
            how = {"workers": workers, "about": share * alone, **parsed}
            bench.add(f"{suffix} json, {label}", jobs.ours, path, **how, **options)
        aside = {"most_repeats": 1, **parsed}
        bench.add(f"{suffix} json, in process", jobs.ours, path, about=alone, **aside, **options)
        peer = {"workers": 2, "about": 2 * alone, **aside}
        bench.add(f"{suffix} json, ReadFromText", jobs.beams, path, **peer)
        if suffix == ".gz":
            bench.add(".gz text, surveyed", jobs.ours, path, about=17, **options)
            bench.add(".gz text, ReadFromText", jobs.beams, path, about=70)
            one_pass = {**options, "split_compressed": False}
            bench.add(".gz text, one pass", jobs.ours, path, about=12, **one_pass)
        else:
            bench.add("empty pipeline, 2 workers", jobs.floor, 0, workers=2, cores=2)
        bench.run()
        for other in ("1 worker", "in process", "ReadFromText"):
            bench.ratio(f"{suffix} json, 2 workers", f"{suffix} json, {other}")
        if suffix == ".gz":
            bench.ratio(".gz text, surveyed", ".gz text, ReadFromText")
            bench.ratio(".gz text, one pass", ".gz text, ReadFromText")


def _traffic(bench, path, lines, decoded, index, suffix):
    for ranges in (4, 64):
        shutil.rmtree(index, ignore_errors=True)
        options = {"index_dir": index, "desired_bundle_size": decoded // ranges}
        for kind in ("first read", "kept survey"):
            found = once(partial(jobs.stages, path, split_compressed=True, **options))
            assert found["lines"] == lines
            bench.say(
                f"{suffix}, {found['ranges']} ranges, {kind}",
                f"fetched {found['bytes_stored'] / os.path.getsize(path):.3f}x, "
                f"decoded {found['bytes_decoded'] / decoded:.3f}x, "
                f"survey {found['seconds']:.2f} s in {found['pieces']} pieces, "
                f"{found['peak_mb']:.0f} MB",
            )
