"""Train as several GPUs would, beside one, and count their steps and the bytes that they send.

    python benchmarks/replicas.py [OVERRIDE ...] [+ranks=[1,8]]

The replicas take turns in one process on the CPU. They get the blocks, the batch size and the
overlapped merge of GPU ranks, and take the `torch` step, which the Triton step equals.
"""

import copy
from typing import Any

import torch
from omegaconf import DictConfig
from settings import corpus_of, settings, similarities

from fsldep.apps.jobs import user_errors
from fsldep.corpus.training import TrainingCorpus
from fsldep.models.datamodule import TripleDataModule, choose_block_tokens
from fsldep.models.kernels.choice import choose_batch_size, make_kernel
from fsldep.models.replicas import PendingMerge, lower_scores
from fsldep.runtime.config import build


@torch.no_grad()
def simulate(config: DictConfig, corpus: TrainingCorpus, ranks: int) -> dict[str, Any]:
    torch.manual_seed(config.seed)
    model, tokens = build(config.model), corpus.store.token_count
    batch_size = model.batch_size or choose_batch_size(tokens)
    backend = model.backend.replace("auto", "torch")
    kernel = make_kernel(backend, threads=torch.get_num_threads(), batch_size=batch_size)
    size = config.data.block_tokens or choose_block_tokens(tokens, ranks, on_gpu=True)
    feed = model.make_feed(corpus)
    data = TripleDataModule(corpus, feed, block_tokens=size, loaders=0, seed=config.seed)
    first = model.make_tables(corpus, feed)
    if ranks > 1:
        lower_scores(first)
    replicas = [copy.deepcopy(first) for _ in range(ranks)]
    merges = [[*map(PendingMerge, each.distinct())] for each in replicas]
    by_table = list(zip(*merges, strict=True)) if ranks > 1 else []
    loaders = [data.loader(rank, ranks) for rank in range(ranks)]
    for epoch in range(config.trainer.max_epochs):
        totals, loss, triples, steps = [None] * len(by_table), 0.0, 0, 0
        for loader in loaders:
            loader.sampler.set_epoch(epoch)
        for batches in zip(*loaders, strict=True):
            for tables, batch in zip(replicas, batches, strict=True):
                loss += float(kernel(tables, batch, model.negatives))
                triples += len(batch.targets)
            steps += -(-len(batch.starts) // max(1, batch_size // batch.tile_size))
            totals = [
                sum(each.exchange(None if total is None else total.clone()) for each in pending)
                for pending, total in zip(by_table, totals, strict=True)
            ]
        for pending, total in zip(by_table, totals, strict=True):
            for each in pending:
                each.settle(total.clone())
        scores = similarities(corpus, replicas[0].targets.weight.detach().numpy())
        listed = ", ".join(f"{name} {score:.3f}" for name, score in scores.items())
        print(
            f"{ranks} rank(s), epoch {epoch + 1}: loss {loss / triples:.3f}, {listed}", flush=True
        )
    print(f"  An epoch has {steps} Adagrad steps of {batch_size:,} triples on each rank.")
    if ranks > 1:
        sent = sum(total.nbytes for total in totals) / 1e6
        print(f"  It has {len(loaders[0])} merges, and each reduces {sent:.1f} MB.")
    return scores


def main() -> None:
    config = settings("depmatrix")
    corpus = corpus_of(config)
    scores = [simulate(config, corpus, ranks) for ranks in config.get("ranks", [1, 8])]
    for name in scores[0] if len(scores) > 1 else ():
        print(f"{name}: {scores[-1][name] - scores[0][name]:+.3f} from the first to the last")


if __name__ == "__main__":
    with user_errors():
        main()
