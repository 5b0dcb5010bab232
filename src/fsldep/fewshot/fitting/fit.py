"""Fit a learned method's network to infer a space's vectors from a corpus's sentences."""

import logging
from collections.abc import Collection, Iterable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from lightning import LightningModule, Trainer
from lightning.pytorch.utilities import suggested_max_num_workers
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn
from torch.utils.data import Dataset

from fsldep.core.sentence import Sentence
from fsldep.core.vocabulary import Vocabulary
from fsldep.corpus.prepare import add_parses
from fsldep.corpus.store import Store
from fsldep.corpus.workers import LOCAL_CORES, Workers
from fsldep.errors import FsldepError
from fsldep.fewshot.fitting.episodes import EpisodeBatches, mark_episodes
from fsldep.fewshot.fitting.examples import Pool, TargetSentences, mark_reserved
from fsldep.fewshot.learned import ALaCarte, LearnedMethod
from fsldep.fewshot.learned.alacarte import MeanContext
from fsldep.fewshot.learned.method import Episodes, Network
from fsldep.fewshot.tensors import choose_float64_device, has_bfloat16, use_tf32
from fsldep.models.resuming import ResumableLoader, read_entry
from fsldep.space import Fit, VectorSpace

log = logging.getLogger(__name__)

MIN_TARGETS = 20  # the fewest words that a method can be fitted on
_MAX_GPU_LOADERS = 8
# The learning rate rises over the first of these shares of the steps, and falls over the last.
_WARM_UP, _COOL_DOWN = 0.03, 0.7
_ADAM_BETAS = (0.9, 0.98)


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
    workers: Workers = LOCAL_CORES,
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
        workers: Where the pool is parsed, and the store if it lacks parses that the method reads.
        checkpoint: One that this very fit wrote, to resume from.
        start: Another fit, whose weights this one starts from. If it lacks the network's speller,
            then only that is fitted.
    """
    if trainer.world_size > 1:
        raise FsldepError("A method is fitted on one device. Give its Trainer devices=1.")
    if trainer.max_epochs is None:
        trainer.fit_loop.max_epochs = 1
    if method.learns_from_parses:
        store = add_parses(store, space.parser, workers)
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
    network.calibrate(torch.from_numpy(targets).long(), [space.words[row] for row in targets])
    if start:
        _start_from(network, start)
        targets = np.union1d(targets, start.targets)
    learner: LightningModule
    if isinstance(method, ALaCarte):
        assert isinstance(network, MeanContext)
        learner = LeastSquares(network, method.ridge)
    else:
        learner = Learner(method, network, seed)

    pool = None
    if method.schedule.pool_words:
        pool = Pool(examples, space, method, parse=network.parse, gpus=workers.local_gpus)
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


def _start_from(network: Network, start: Fit) -> None:
    """Load another fit's weights, and freeze them if the network adds a speller to them."""
    weights = {name: torch.from_numpy(array) for name, array in start.weights.items()}
    missing = network.load_state_dict(weights, strict=False).missing_keys
    if lost := [name for name in missing if not name.startswith("speller.")]:
        raise FsldepError(f"The fit to start from lacks {lost[0]}, so it is damaged.")
    if missing:
        for name, parameter in network.named_parameters():
            parameter.requires_grad_(name not in weights)


def _make_loader(
    batches: EpisodeBatches, device: torch.device, workers: int | None
) -> ResumableLoader:
    if workers is None and device.type == "cpu":
        workers = 0  # they would only take cores from the network
    elif workers is None:
        workers = min(_MAX_GPU_LOADERS, suggested_max_num_workers(1))
    indices, on_gpu = range(len(batches)), device.type == "cuda"
    return ResumableLoader(_SameEachEpoch(batches), indices, workers, pin_memory=on_gpu)


class _SameEachEpoch(Dataset[Episodes]):
    """Gives a fit's batches by the loader's keys, which are (epoch, index)."""

    def __init__(self, batches: EpisodeBatches) -> None:
        self.batches = batches

    def __getitem__(self, key: tuple[int, int]) -> Episodes:
        _, index = key
        return self.batches[index]


class Learner(LightningModule):
    """Fits a network by gradient descent on its own loss, over episodes of several sizes."""

    subsets: Tensor  # (episodes, sentences): which of a word's sentences each episode has

    def __init__(self, method: LearnedMethod, network: Network, seed: int = 0) -> None:
        super().__init__()
        self.name = method.name
        self.schedule = method.schedule
        self.network = network
        self.seed = seed
        subsets = mark_episodes(self.schedule.sentences, empty=method.spelling)
        self.register_buffer("subsets", subsets)

    def training_step(self, episodes: Episodes, index: int) -> Tensor:
        torch.manual_seed(self.seed << 32 | self.global_step)  # so that dropout resumes exactly
        network = self.network
        fast = network.mixed_precision and self.device.type == "cpu" and has_bfloat16("cpu")
        with torch.autocast("cpu", torch.bfloat16) if fast else nullcontext():
            codes = network.encode(episodes.tokens).unflatten(0, (len(episodes.rows), -1))
            inferred = network.decode((self.subsets @ codes).float(), episodes.forms)
            loss = network.losses(inferred, episodes).mean()
        self.log(f"fit/{self.name}/loss", loss, prog_bar=True)
        return loss

    def configure_optimizers(self) -> OptimizerLRScheduler:
        schedule, steps = self.schedule, self.trainer.estimated_stepping_batches
        optimizer = torch.optim.AdamW(
            self.parameters(),
            schedule.rate,
            _ADAM_BETAS,
            weight_decay=schedule.weight_decay,
            fused=True,
        )

        def scale_rate(step: int) -> float:
            return min(1, (step + 1) / (_WARM_UP * steps), (1 - step / steps) / _COOL_DOWN)

        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, scale_rate)
        return {
            "optimizer": optimizer,
            "lr_scheduler": {"scheduler": scheduler, "interval": "step"},
        }


class LeastSquares(LightningModule):
    """Fits a la carte in closed form. The steps only add up the normal equations."""

    def __init__(self, network: MeanContext, ridge: float) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.network, self.ridge = network, ridge
        # X'X beside X'Y, where X has a column of ones. It is no buffer, since a Mac's GPU could
        # not hold it.
        self.products = torch.zeros(network.dim + 1, 2 * network.dim + 1, dtype=torch.float64)

    def on_train_start(self) -> None:
        self.products = self.products.to(choose_float64_device(self.device))

    def get_extra_state(self) -> Tensor:
        return self.products

    def set_extra_state(self, state: Tensor) -> None:
        self.products = state

    def configure_optimizers(self) -> OptimizerLRScheduler:
        return []

    def training_step(self, episodes: Episodes, index: int) -> None:
        network = self.network
        sums = network.encode(episodes.tokens).unflatten(0, (len(episodes.rows), -1)).sum(1)
        inputs = nn.functional.pad(network.mean_context(sums), (0, 1), value=1)
        both = torch.cat([inputs, network.vectors[episodes.rows]], 1)
        both = both.to(self.products.device).double()
        self.products += both[:, : network.dim + 1].T @ both

    def on_train_end(self) -> None:
        """Solve the ridge regression, and put its solution into the network."""
        dim = self.network.dim
        gram, moments = self.products.split([dim + 1, dim], 1)
        penalty = self.ridge * gram.diagonal()[:dim].mean() * torch.eye(dim + 1, device=gram.device)
        penalty[dim, dim] = 0  # the intercept is not penalised
        solution = torch.linalg.solve(gram + penalty, moments).float()
        self.network.map.load_state_dict({"weight": solution[:dim].T, "bias": solution[dim]})
