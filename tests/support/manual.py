"""What the manual's examples look like, and the files that they read."""

import gzip

# A block of code in some language, and the block of output that may follow it.
EXAMPLE = "```{}\n(.*?)```(?:\n+```text\n(.*?)```)?"


def write_samples(folder):
    (folder / "logs").mkdir()
    (folder / "logs" / "app.log").write_text("started\nERROR no disk\n")
    (folder / "logs" / "old.log.gz").write_bytes(
        gzip.compress(b"ERROR no luck\nstopped\n", mtime=0)
    )
    (folder / "orders.csv").write_text('id,note\n1,"two\nlines"\n')
    (folder / "export.csv").write_text(
        "Orders for March\n\nOrder No;Day;Total;Note\n"
        "1;04.03.2026;1.234,50;\n2;05.03.2026;n/a;late\n3;soon;2,00;\n"
    )
