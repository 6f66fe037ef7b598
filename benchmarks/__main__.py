import argparse

from benchmarks.chart import chart
from benchmarks.compressed import compressed, surveyed
from benchmarks.local import core, formats, shapes
from benchmarks.measure import Bench
from benchmarks.release import release, start_up
from benchmarks.scale import planning, rebalancing, scale
from benchmarks.stores import one_object, stores
from tests.support.offline import stay_offline

_SPEED = (core, formats, shapes, stores, one_object, compressed, surveyed)
GROUPS = {
    each.__name__: each
    for each in (*_SPEED, scale, planning, rebalancing, release, start_up, chart)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument(
        "groups", nargs="*", help=f"of {', '.join(GROUPS)}; by default all but chart"
    )
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--scale", type=float, default=1, help="below 1 for a quick look")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(unknown)}")
    stay_offline()
    for name in arguments.groups or list(GROUPS)[:-1]:
        GROUPS[name](Bench(name, arguments.repeats, arguments.scale))
