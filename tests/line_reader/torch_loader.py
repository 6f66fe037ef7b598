"""Saves and restores a `StatefulDataLoader`, and prints what it gave. It needs only PyTorch."""

import io
import json
import sys
from itertools import islice

import torch
from torchdata.stateful_dataloader import StatefulDataLoader

from beam_textstream import LineReader


class Corpus(torch.utils.data.IterableDataset):
    def __init__(self, source, options):
        self.source, self.options = source, options

    def __iter__(self):
        worker = torch.utils.data.get_worker_info()
        shard = worker.id, worker.num_workers
        return LineReader(self.source, output="text", shard=shard, **self.options)


def main(source, start_method, options):
    def loader():
        corpus = Corpus(source, json.loads(options))
        return StatefulDataLoader(
            corpus, batch_size=50, num_workers=2, multiprocessing_context=start_method
        )

    first, second, checkpoint = loader(), loader(), io.BytesIO()
    batches = iter(first)
    taken = list(islice(batches, 25))
    torch.save(first.state_dict(), checkpoint)
    rest = list(batches)
    checkpoint.seek(0)
    second.load_state_dict(torch.load(checkpoint))
    print(json.dumps({"taken": taken, "rest": rest, "restored": list(second)}))


if __name__ == "__main__":
    main(*sys.argv[1:])
