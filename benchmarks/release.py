"""This checkout against the last release, and how soon the command starts."""

import compileall
import subprocess
import sys

from benchmarks import data, jobs

RELEASE = "74b8218"


def release(bench):
    folder = data.FOLDER / RELEASE
    folder.mkdir(parents=True, exist_ok=True)
    archive = ["git", "-C", data.FOLDER.parent, "archive", RELEASE, "beam_textstream"]
    subprocess.run(["tar", "-xC", folder], input=subprocess.check_output(archive), check=True)
    compileall.compile_dir(folder, quiet=1)

    size = 400 * bench.scale
    plain, gz = data.text(megabytes=size), data.text(megabytes=size, suffix=".gz")
    cases = {
        "text": (plain, {"output": "text"}, 5),
        "keyed": (plain, {}, 7),
        "arrow": (plain, {"output": "arrow"}, 1.4),
        "text, gzip": (gz, {"output": "text", "split_compressed": False}, 6),
        "keyed, small files": (data.small_files(int(20_000 * bench.scale)), {}, 4),
    }
    for label, ((source, lines), options, about) in cases.items():
        how = {"lines": lines, "about": about, **options}
        bench.add(label, jobs.ours, source, **how)
        bench.add(f"{label}, released", jobs.ours, source, package=str(folder), **how)
    bench.run()
    for label in cases:
        bench.ratio(label, f"{label}, released")


def start_up(bench):
    path = data.small_files(1)[0].replace("*", "0000000")
    bench.add("import apache_beam", command, ["-c", "import apache_beam"])
    bench.add("cat", command, ["-m", "beam_textstream", "cat", path])
    bench.run()
    bench.ratio("cat", "import apache_beam")


def command(arguments):
    def work():
        subprocess.run([sys.executable, *arguments], stdout=subprocess.DEVNULL, check=True)

    return jobs._timed(work)
