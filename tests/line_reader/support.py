"""Ways to stop and resume a reader, and to note all that it gives."""

import json
from itertools import islice
from pathlib import Path

from beam_textstream import LineReader, UnreadableError

STORED = Path(__file__).parents[1] / "stored" / "states"


def saved(reader):
    return json.loads(json.dumps(reader.state_dict()))


def loaded(state, source, **options):
    reader = LineReader(source, **options)
    reader.load_state_dict(state)
    return reader


def outcomes(reader):
    """Yields each element, and each error as its kind, path and offset."""
    while True:
        try:
            yield next(reader)
        except UnreadableError as error:
            yield error.kind, error.path, error.offset
        except StopIteration:
            return


def stopped(source, count, **options):
    """Returns the first outcomes, and the state after them."""
    with LineReader(source, **options) as reader:
        return list(islice(outcomes(reader), count)), saved(reader)


def in_hops(source, hop, **options):
    """Returns all outcomes, with a new reader taking over after every `hop` of them."""
    everything, state = stopped(source, 0, **options)
    while True:
        with loaded(state, source, **options) as reader:
            some = list(islice(outcomes(reader), hop))
            state = saved(reader)
        if not some:
            return everything
        everything += some


def numbered(name, count):
    return "".join(f"{name} {number} {'x' * (number * 7 % 40)}\n" for number in range(count))


def texts(lines):
    return [line.text for line in lines]
