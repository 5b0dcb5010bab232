"""Fit one method."""

import logging
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.utilities import suggested_max_num_workers

from fsldep.core.sentence import Sentence
from fsldep.core.vocabulary import Vocabulary
from fsldep.corpus.store import Store
from fsldep.errors import FsldepError
from fsldep.fewshot.fitting.episodes import EpisodeBatches
from fsldep.fewshot.fitting.examples import TargetSentences, mark_reserved
from fsldep.fewshot.fitting.learners import Learner, LeastSquares
from fsldep.fewshot.fitting.loader import EpisodeLoader
from fsldep.fewshot.fitting.pool import Pool
from fsldep.fewshot.learned import ALaCarte, LearnedMethod
from fsldep.fewshot.learned.alacarte import MeanContext
from fsldep.fewshot.tensors import tf32
from fsldep.models.bookmark import ENTRY
from fsldep.models.loader import worker_options
from fsldep.space import Fit, VectorSpace

log = logging.getLogger(__name__)

MIN_TARGETS = 20


def check_enough_words(
    method: LearnedMethod, vocabulary: Vocabulary, reserved: Collection[str]
) -> None:
    """Fail before a background is trained, if the method could not be fitted after it."""
    usable = ~vocabulary.is_stop_word & ~mark_reserved(vocabulary, reserved)
    if (count := (usable & (vocabulary.counts >= method.schedule.min_count)).sum()) < MIN_TARGETS:
        command = f"fsldep train fewshot={method.name} data=files data.path=MORE_TEXT"
        raise _too_few(method, count, command)


def _too_few(method: LearnedMethod, count: int, command: str) -> FsldepError:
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
    """`trainer` is new. The batches hold all the schedule's epochs, so one pass is the default.
    A `checkpoint` is one that this very fit wrote, and `start` is a fit to go on from.
    The sentences in `unseen` are not read, nor are the space's own held-out ones."""
    if trainer.world_size > 1:
        raise FsldepError("A method is fitted on one device. Give its Trainer devices=1.")
    if trainer.max_epochs is None:
        trainer.fit_loop.max_epochs = 1
    unseen = [*space.heldout.sentences, *unseen]
    examples = TargetSentences(store, space.vocabulary, reserved, method.schedule, unseen)
    if len(examples.targets) < MIN_TARGETS:
        raise _too_few(
            method, len(examples.targets), f"{method.command(space)} data.path=MORE_TEXT"
        )
    log.info(f"Fitting {method.name} on {len(examples.targets):,} words")
    device, pool = trainer.strategy.root_device, None
    torch.manual_seed(seed)
    labels, targets = start.labels if start else store.labels, examples.targets
    network = method.network(replace(space, labels=labels))
    if start:
        network.load_state_dict({k: torch.from_numpy(w) for k, w in start.weights.items()})
        targets = np.union1d(targets, start.targets)
    else:
        network.calibrate(torch.from_numpy(targets).long(), [space.words[row] for row in targets])
    learner: LightningModule
    if isinstance(method, ALaCarte):
        assert isinstance(network, MeanContext)
        learner = LeastSquares(network, method.ridge)
    else:
        learner = Learner(method, network, seed)
    if method.schedule.pool_words:
        pool = Pool(examples, space, method, parse=network.parse)
    batches = EpisodeBatches(examples, space, network, seed, pool)
    if loaders is None:  # on the CPU they would only take cores from the network
        loaders = 0 if device.type == "cpu" else min(8, suggested_max_num_workers(1))
    options, pinned = worker_options(loaders), device.type == "cuda"
    with tf32(device):
        loader = EpisodeLoader(batches, pin_memory=pinned, **options)
        if checkpoint:  # Lightning starts the loader to count its steps, before it restores it
            loader.load_state_dict(torch.load(checkpoint, "cpu", weights_only=True)[ENTRY])
        trainer.fit(learner, loader, ckpt_path=checkpoint, weights_only=True)

    weights = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise FsldepError(f"Fitting {method.name} diverged. Lower {method.key}.fit.rate.")
    about = method.kind, method.settings, seed, space.fingerprint, labels
    return Fit(*about, targets, weights, store.fingerprint)
