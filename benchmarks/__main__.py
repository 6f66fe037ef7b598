import argparse
import compileall
from pathlib import Path

from benchmarks.archives import archives
from benchmarks.compressed import compressed, surveyed
from benchmarks.documents import documents
from benchmarks.headline import headline
from benchmarks.incremental import incremental
from benchmarks.local import core, formats, peers, shapes, tiny
from benchmarks.logs import logs
from benchmarks.measure import Bench
from benchmarks.release import release, start_up, typed_release
from benchmarks.scale import planning, rebalancing, scale
from benchmarks.stores import one_object, stores
from benchmarks.training import training
from benchmarks.typed import engines, typed
from benchmarks.typed_scale import typed_scale, workers
from benchmarks.writing import writing
from tests.support.offline import stay_offline

_SHORT = (core, typed, logs, documents, writing, headline)
_LONG = (
    *(peers, engines, formats, shapes, tiny, stores, one_object, archives, compressed, surveyed),
    *(incremental, training, workers, scale, typed_scale, planning, rebalancing),
    *(release, typed_release, start_up),
)
GROUPS = {each.__name__: each for each in (*_SHORT, *_LONG)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("groups", nargs="*", help=f"of {', '.join(GROUPS)}; by default six")
    parser.add_argument("--all", action="store_true", help="every group, which takes hours")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="below 1 for a quick look")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(unknown)}")
    stay_offline()
    # As pip does. Otherwise a checkout may be compiled anew in every job, and the peers are not.
    compileall.compile_dir(Path(__file__).parents[1] / "beam_textstream", quiet=1)
    for name in arguments.groups or list(GROUPS)[: None if arguments.all else len(_SHORT)]:
        GROUPS[name](Bench(name, arguments.repeats, arguments.scale))
