"""Random tables in random dialects, read with no options: the table, or a question. Nothing else.

Left out is what no reader could tell, which docs/csv-and-json.md lists: text alone with no header,
or under a title that has a row's shape or is a lone column's; a first row that has lost its values;
and padding with no padded header.
"""

import random
from collections import Counter

import pytest

from beam_textstream import Csv
from tests.support.typed import read_text

NAMES = ["id", "name", "Unit Price", "day", "tags", "note", "city", "size, cm", "a;b", "x|y"]
WORDS = ["Ann", "Bo", "red", "New York", "é語", "x", "ok"]
TITLES = ["Sales report", "Orders, March", "Made by: us; them", "Report 2026", "a|b export"]
COMMENTS = ["# exported, by us", "# note", "#v2", "# a; b; c"]


def column_maker(chance, is_typed):
    if is_typed:
        return chance.choice(
            [
                lambda: str(chance.randrange(-50, 5000)),
                lambda: f"{chance.random() * 100:.2f}",
                lambda: f"{chance.random() * 100:.2f}".replace(".", ","),
                lambda: f"2026-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}",
            ]
        )
    joiner = chance.choice([None, None, None, ",", ", ", ";", "|", "\t", "\n", ' "'])
    count = chance.choice([lambda: 2, lambda: 3, lambda: chance.randint(1, 3)])
    return lambda: joiner.join(chance.choices(WORDS, k=count())) if joiner else chance.choice(WORDS)


def random_file(chance):
    """Returns the text, its good rows, and the lines of the records that must fail."""
    width, separator = chance.choice([1, 2, 2, 3, 3, 4, 6]), chance.choice(",,;\t|")
    are_typed = [chance.random() < 0.5 for _ in range(width)]
    has_header = not any(are_typed) or chance.random() < 0.85
    makers = [column_maker(chance, each) for each in are_typed]
    names = chance.sample(NAMES[: 7 if width == 1 or chance.random() < 0.8 else None], width)
    pad = " " * (width > 1 and has_header and chance.random() < 0.15)
    quotes_all, separator = chance.random() < 0.2, "," if width == 1 else separator

    def written(cells):
        def quoted(cell):
            needs = quotes_all or any(each in cell for each in (separator, '"', "\n"))
            return '"' + cell.replace('"', '""') + '"' if needs else cell

        return (separator + pad).join(map(quoted, cells))

    records, good, bad = [], [], []
    if chance.random() < 0.15:
        records += chance.sample(COMMENTS, chance.randint(1, 2))
    if has_header and (width > 1 or any(are_typed)) and chance.random() < 0.25:
        title = chance.choice(TITLES)
        if chance.random() < 0.4:
            title = written([title, *[""] * (width - 1)])
        is_set_off = chance.random() < 0.4
        if any(are_typed) or is_set_off or title.count(separator) != width - 1:
            records += [title, *[""] * is_set_off]
    records += [written(names)] * has_header
    count = chance.choice([2, 3, 5, 10, 40])
    damaged = chance.sample(range(count), chance.choice([0, 0, 1 + count // 20]) * (count > 2))
    for number in range(count):
        cells = ["" if width > 1 and number and chance.random() < 0.03 else m() for m in makers]
        if number in damaged:
            bad.append(sum(each.count("\n") + 1 for each in records) + 1)
            longer, shorter = written([*cells, "more"]), written([m() for m in makers[1:]])
            is_possible = shorter and (has_header or number)
            records.append(chance.choice([longer, shorter if is_possible else longer, "# a, b"]))
        elif any(cells):
            records.append(written(cells))
            keys = names if has_header else [f"column_{n + 1}" for n in range(width)]
            good.append(dict(zip(keys, cells, strict=True)))
    end = chance.choice(["\n", "\r\n"])
    return end.join(records) + end * chance.randrange(3), good, bad


def outcome(seed):
    text, good, bad = random_file(random.Random(seed))
    rows, failures = read_text(text, Csv())
    if not rows and len(failures) == 1 and "can be read in two ways" in failures[0].message:
        return "question"
    assert (rows, [each.line_number for each in failures]) == (good, bad), (seed, text)
    return "failures" if bad else "table"


@pytest.mark.parametrize("count", [600, pytest.param(20_000, marks=pytest.mark.long)])
def test_the_table_or_a_question(count):
    outcomes = Counter(map(outcome, range(count)))
    print(outcomes)
    assert outcomes["question"] < 0.25 * count and outcomes["failures"] > 0.1 * count
