"""Fit a learned method's network to infer a space's vectors from a corpus's sentences."""

import logging
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.utilities import suggested_max_num_workers
from torch.utils.data import Dataset

from fsldep.core.sentence import Sentence
from fsldep.core.vocabulary import Vocabulary
from fsldep.corpus.store import Store
from fsldep.errors import FsldepError
from fsldep.fewshot.fitting.episodes import EpisodeBatches
from fsldep.fewshot.fitting.examples import Pool, TargetSentences, mark_reserved
from fsldep.fewshot.fitting.learners import Learner, LeastSquares
from fsldep.fewshot.learned import ALaCarte, LearnedMethod
from fsldep.fewshot.learned.alacarte import MeanContext
from fsldep.fewshot.learned.method import Episodes, Network
from fsldep.fewshot.tensors import use_tf32
from fsldep.models.bookmark import read_entry
from fsldep.models.loader import ResumableLoader
from fsldep.space import Fit, VectorSpace

log = logging.getLogger(__name__)

MIN_TARGETS = 20  # the fewest words that a method can be fitted on
_MAX_GPU_LOADERS = 8


def check_enough_words(
    method: LearnedMethod, vocabulary: Vocabulary, reserved: Collection[str]
) -> None:
    """Fail before a background is trained, if the method could not be fitted after it."""
    usable = ~vocabulary.is_stop_word & ~mark_reserved(vocabulary, reserved)
    count = (usable & (vocabulary.counts >= method.schedule.min_count)).sum()
    if count < MIN_TARGETS:
        command = f"fsldep train fewshot={method.name} data=files data.path=MORE_TEXT"
        raise _too_few_words_error(method, count, command)


def _too_few_words_error(method: LearnedMethod, count: int, command: str) -> FsldepError:
    return FsldepError(
        f"Too few words to fit {method.name}: it needs {MIN_TARGETS} that occur "
        f"{method.schedule.min_count} times and are neither stop words nor benchmark targets, and "
        f"there are {count}. Lower {method.key}.fit.min_count, or run `{command}`."
    )


def fit(
    method: LearnedMethod,
    space: VectorSpace,
    store: Store,
    trainer: Trainer,
    *,
    reserved: Collection[str],
    seed: int,
    unseen: Iterable[Sentence] = (),
    loaders: int | None = None,
    checkpoint: Path | None = None,
    start: Fit | None = None,
) -> Fit:
    """Train the method's network, and return its weights with what they were fitted on.

    Args:
        method: The one to fit.
        space: Has the vectors to learn to infer.
        store: Has the sentences to learn from.
        trainer: A new one. The batches hold all the schedule's epochs, so one pass is the default.
        reserved: The words that must not be targets.
        seed: For the network's start and the order of its examples.
        unseen: Sentences that are not read. Nor are the space's own held-out ones.
        loaders: The number of loader processes. None suits the device.
        checkpoint: One that this very fit wrote, to resume from.
        start: Another fit, whose weights this one starts from.
    """
    if trainer.world_size > 1:
        raise FsldepError("A method is fitted on one device. Give its Trainer devices=1.")
    if trainer.max_epochs is None:
        trainer.fit_loop.max_epochs = 1
    unseen = [*space.heldout.sentences, *unseen]
    examples = TargetSentences(store, space.vocabulary, reserved, method.schedule, unseen)
    targets = examples.targets
    if len(targets) < MIN_TARGETS:
        command = f"{method.command(space)} data.path=MORE_TEXT"
        raise _too_few_words_error(method, len(targets), command)
    log.info(f"Fitting {method.name} on {len(targets):,} words")

    torch.manual_seed(seed)
    labels = start.labels if start else store.labels
    network = method.network(replace(space, labels=labels))
    if start:
        network.load_state_dict({k: torch.from_numpy(w) for k, w in start.weights.items()})
        targets = np.union1d(targets, start.targets)
    else:
        network.calibrate(torch.from_numpy(targets).long(), [space.words[row] for row in targets])
    learner = _make_learner(method, network, seed)

    pool = None
    if method.schedule.pool_words:
        pool = Pool(examples, space, method, parse=network.parse)
    device = trainer.strategy.root_device
    loader = _make_loader(EpisodeBatches(examples, space, network, seed, pool), device, loaders)
    if checkpoint:  # once Lightning has counted a loader's steps, it no longer restores its place
        loader.load_state_dict(read_entry(torch.load(checkpoint, "cpu", weights_only=True)))
    with use_tf32(device):
        trainer.fit(learner, loader, ckpt_path=checkpoint, weights_only=True)

    weights = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise FsldepError(f"Fitting {method.name} diverged. Lower {method.key}.fit.rate.")
    return Fit(
        method=method.kind,
        settings=method.settings,
        seed=seed,
        space=space.fingerprint,
        labels=labels,
        targets=targets,
        weights=weights,
        corpus=store.fingerprint,
    )


def _make_learner(method: LearnedMethod, network: Network, seed: int) -> LightningModule:
    """A la carte is solved in closed form, and all other methods by gradient descent."""
    if isinstance(method, ALaCarte):
        assert isinstance(network, MeanContext)
        return LeastSquares(network, method.ridge)
    return Learner(method, network, seed)


def _make_loader(
    batches: EpisodeBatches, device: torch.device, workers: int | None
) -> ResumableLoader:
    if workers is None and device.type == "cpu":
        workers = 0  # they would only take cores from the network
    elif workers is None:
        workers = min(_MAX_GPU_LOADERS, suggested_max_num_workers(1))
    indices = range(len(batches))
    return ResumableLoader(
        _SameEachEpoch(batches), indices, workers, pin_memory=device.type == "cuda"
    )


class _SameEachEpoch(Dataset[Episodes]):
    """Gives a fit's batches by the loader's keys, whatever their epoch."""

    def __init__(self, batches: EpisodeBatches) -> None:
        self.batches = batches

    def __getitem__(self, key: tuple[int, int]) -> Episodes:
        _, index = key
        return self.batches[index]
