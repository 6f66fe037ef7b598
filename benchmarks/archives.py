"""Small members of an archive on S3 against the same files as objects, at 20 ms a request."""

from benchmarks import data, jobs
from benchmarks.stores import proxy_process, put_small
from tests.support import buckets, servers
from tests.support.archives import tarred, zipped


def archives(bench):
    count = max(1, int(5000 * bench.scale))
    files = [(f"all/{n}.txt", data.small_text(n)) for n in range(count)]
    packed = {"zip": zipped(files), "tar": tarred(files), "tar.gz": tarred(files, "gz")}
    with buckets.s3(servers.minio, proxy_process) as bucket:
        put_small(bucket, count)
        how = {"probe": bucket.proxy.drain, "lines": 10 * count}
        bench.add("objects", jobs.ours, bucket.url("all/*"), **how)
        for kind, content in packed.items():
            bench.add(kind, jobs.ours, bucket.put(f"packed.{kind}", content), members="**", **how)
        rows = bench.run()
    for kind in packed:
        bench.ratio(kind, "objects")
    for label, row in rows.items():
        bench.say(label, f"{row['requests']} requests")
