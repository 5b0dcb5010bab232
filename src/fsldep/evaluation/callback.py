"""Run the benchmarks during training, and send their scores to the loggers.

A score's key is METHOD/BENCHMARK/SCORE, after dev/ if it is from a development split.
"""

import logging
import time
from collections.abc import Callable, Collection, Sequence
from difflib import get_close_matches
from typing import cast

import torch
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.loggers import Logger
from lightning.pytorch.plugins.environments import LightningEnvironment

from fsldep.corpus.workers import LOCAL_CORES, Workers
from fsldep.errors import FsldepError
from fsldep.evaluation.benchmarks import HeldoutWords
from fsldep.evaluation.curves import log_results
from fsldep.evaluation.statistics import Scores
from fsldep.evaluation.suite import DEV, Suite
from fsldep.fewshot import Additive, DependencyAdditive, FewShotMethod
from fsldep.fewshot.fitting.fit import fit
from fsldep.fewshot.learned.method import LearnedMethod, list_learned
from fsldep.models import EmbeddingModel
from fsldep.parsing.interface import find_parser
from fsldep.space import VectorSpace

log = logging.getLogger(__name__)

_POSTPONED_SECONDS = 300  # of training, after which a benchmark's curves are worth its parsing


class BenchmarkCallback(Callback):
    """Scores few-shot methods on a background model's space, as it trains and at the end.

    Of a job's processes, or *ranks*, the first scores, and keeps the latest scores in `scores`.
    After an epoch, all have them in `trainer.callback_metrics`, for other callbacks to monitor.

    A learned method's weights suit only one space, so it must be fitted anew for each score.

    Args:
        methods: The default is `Additive` and `DependencyAdditive`.
        suite: The benchmarks. The default is the corpus's held-out words, which need no download.
        every_n_epochs: With 0, the space is scored only at the end.
        fit_each_time: The names of the learned methods to fit and score. The default is all of
            them, and the others get no score.
        fit_at_end: Whether to fit them for the final space too, if no epoch's end has scored it.
        postpone: Whether a benchmark that is slow to parse is left out of the first minutes'
            scores. If training ends by then, call `score_postponed`.
        seed: For those fits.
        loaders: The number of their loader processes. None suits the device.
        workers: Where they parse, if they need parses that the corpus lacks.
        make_trainer: Gives a new Trainer for each fit. The default is a silent one.
        finish_space: Gives the space to score in place of the model's own, such as the one that a
            run would save.
    """

    def __init__(
        self,
        methods: Sequence[FewShotMethod] | None = None,
        suite: Suite | None = None,
        *,
        every_n_epochs: int = 1,
        fit_each_time: Collection[str] | None = None,
        fit_at_end: bool = True,
        postpone: bool = False,
        seed: int = 0,
        loaders: int | None = None,
        workers: Workers = LOCAL_CORES,
        make_trainer: Callable[[], Trainer] | None = None,
        finish_space: Callable[[VectorSpace], VectorSpace] = lambda space: space,
    ) -> None:
        if methods is None:
            methods = [Additive(), DependencyAdditive()]
        learned = list_learned(methods)
        if fit_each_time is None:
            fit_each_time = [method.name for method in learned]
        self._unlearned = [method for method in methods if not isinstance(method, LearnedMethod)]
        self._refitted = [method for method in learned if method.name in fit_each_time]
        self._unscored_names = {method.name for method in learned} - {*fit_each_time}

        self.suite = suite or Suite([HeldoutWords()], test=True, dev=True, disguise=True)
        self.every_n_epochs, self.fit_at_end = every_n_epochs, fit_at_end
        self.postpone = postpone
        self.seed, self.loaders, self.workers = seed, loaders, workers
        self.make_trainer, self.finish_space = make_trainer, finish_space
        self.scores: Scores = {}
        self.epoch = 0  # after which those were scored
        self._scored_step: int | None = None  # the trainer's step at the latest scores

    def on_fit_start(self, trainer: Trainer, model: LightningModule) -> None:
        self._started = time.perf_counter()
        if not trainer.is_global_zero:
            return
        corpus = cast(EmbeddingModel, model).data.corpus
        if not self.suite.is_located:  # `fsldep train` does that before it prepares the corpus
            self.suite.locate(find_parser(corpus.store.parser), corpus.store.language)
        self.suite.load(corpus.vocabulary, corpus.heldout, postpone=self.postpone)
        if names := {benchmark.name for _, benchmark, _ in self.suite.postponed}:
            waiting = " and ".join(sorted(names))
            log.info("%s is not parsed yet, so its scores come later in this run.", waiting)
        self._scored_step = None

    def on_train_epoch_end(self, trainer: Trainer, model: LightningModule) -> None:
        due = self.every_n_epochs > 0 and (trainer.current_epoch + 1) % self.every_n_epochs == 0
        if due:
            if time.perf_counter() - self._started > _POSTPONED_SECONDS:
                self.suite.load_postponed()
            self._score(trainer, trainer.current_epoch, self._refitted)
            shared = trainer.strategy.broadcast({k: float(v) for k, v in self.scores.items()})
            trainer.callback_metrics.update({k: torch.tensor(v) for k, v in shared.items()})
        if trainer.is_global_zero:
            self._check_monitors(trainer, scored=due)

    def on_fit_end(self, trainer: Trainer, model: LightningModule) -> None:
        """Score the final space. A resumed run with no step left would get no `on_train_end`."""
        if self._scored_step != trainer.global_step:
            learned = self._refitted if self.fit_at_end else []
            self._score(trainer, trainer.current_epoch - 1, learned)  # the epoch that has ended

    def score_postponed(self, space: VectorSpace, loggers: Sequence[Logger]) -> None:
        """Load any benchmark that is still postponed, and add its scores on the final space."""
        if self.suite.postponed:
            self.update(
                self.suite.score_postponed(space, self._unlearned, self.scores), space, loggers
            )

    def update(self, scores: Scores, space: VectorSpace, loggers: Sequence[Logger]) -> None:
        """Take further scores of the final space into `scores`, and log those that are new."""
        new = {key: score for key, score in scores.items() if key not in self.scores}
        self.scores |= scores
        log_results(loggers, space, new, step=self._scored_step or 0, epoch=self.epoch)

    def _score(self, trainer: Trainer, epoch: int, learned: Sequence[LearnedMethod]) -> None:
        """On the first rank, fit the `learned` methods, and score them with the unlearned ones."""
        if not trainer.is_global_zero:
            return
        model = cast(EmbeddingModel, trainer.lightning_module)
        space = self.finish_space(model.space())
        start = time.perf_counter()
        for method in learned:
            fitted = fit(
                method,
                space,
                model.data.corpus.store,
                self.make_trainer() if self.make_trainer else _make_silent_trainer(trainer),
                reserved=self.suite.reserved_words(space.heldout),
                seed=self.seed,
                loaders=self.loaders,
                workers=self.workers,
            )
            space = space.with_fit(method.name, fitted)
        self.scores = self.suite.score(space, [*self._unlearned, *learned])
        self._scored_step = trainer.global_step
        self.epoch = epoch
        logged = self.scores | {"evaluation_seconds": time.perf_counter() - start}
        log_results(trainer.loggers, space, logged, step=trainer.global_step, epoch=epoch)

    def _check_monitors(self, trainer: Trainer, *, scored: bool) -> None:
        """Refuse a callback that monitors an unknown key, and suggest a remedy.

        Lightning would give a traceback for EarlyStopping, and for ModelCheckpoint no file.
        `scored` says whether this epoch has scores.
        """
        for callback in trainer.callbacks:  # type: ignore[attr-defined]
            key = getattr(callback, "monitor", None)
            # EarlyStopping needs its key after every epoch, unless it has strict=False.
            needed = getattr(callback, "strict", scored)
            if not (isinstance(key, str) and needed) or key in trainer.callback_metrics:
                continue
            method_name = key.removeprefix(DEV).partition("/")[0]
            if self.every_n_epochs != 1:
                remedy = "Set evaluation.every_n_epochs=1, if it is a score"
            elif method_name in self._unscored_names:
                remedy = f"Set evaluation.fit_each_time=[{method_name}]"
            else:
                dev_keys = [each for each in self.scores if each.startswith(DEV)]
                known = [each for each in dev_keys if "coverage/" not in each]  # which never change
                nearest = get_close_matches(key, [*known, "train/loss"], cutoff=0)
                remedy = f"The nearest are {', '.join(nearest)}"
            raise FsldepError(
                f"{type(callback).__name__} monitors {key}, which is not known at this epoch's "
                f"end. {remedy}."
            )


def _make_silent_trainer(outer: Trainer) -> Trainer:
    """Make a Trainer for a fit, which writes nothing, on the first device of the `outer` one."""
    device = outer.strategy.root_device
    return Trainer(
        accelerator=device.type,
        devices=[device.index] if device.type == "cuda" else 1,
        plugins=[LightningEnvironment()],
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
    )
