"""A run of `train`: train a background space, score it and save it."""

import logging.config
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import torch
from lightning import Callback, Trainer
from lightning.pytorch.loggers import Logger
from omegaconf import DictConfig

from fsldep.core.files import read_json
from fsldep.corpus.store import Store, is_store
from fsldep.errors import FsldepError, check_choice
from fsldep.evaluation.callback import BenchmarkCallback
from fsldep.evaluation.statistics import Scores
from fsldep.fewshot import FewShotMethod
from fsldep.fewshot.fitting.fit import check_enough_words
from fsldep.fewshot.learned import LearnedMethod
from fsldep.fewshot.registry import METHODS
from fsldep.models import EmbeddingModel, KernelModel, TripleDataModule
from fsldep.models.kernel_model import steps_by_kernel
from fsldep.models.pretrained import Pretrained
from fsldep.parsing.interface import check_labels
from fsldep.parsing.spacy_parser import SpacyParser
from fsldep.report.scores import print_results
from fsldep.runtime.callbacks import FreshClock, Repeatable
from fsldep.runtime.checkpoints import Checkpoints
from fsldep.runtime.config import build, read_settings
from fsldep.runtime.corpus import CorpusPlan
from fsldep.runtime.devices import local_devices
from fsldep.runtime.example import print_example
from fsldep.runtime.fitting import Fitter, as_held, holds
from fsldep.runtime.folder import PROGRESS, RESULTS, claimed, is_finished, set_aside
from fsldep.runtime.loggers import logged_run, quieten_lightning, run_log
from fsldep.runtime.ranks import Ranks, launch
from fsldep.runtime.results import Objective, background_settings, changed_since, finish
from fsldep.runtime.resume import CHECKPOINT, SavedRun, identity_of
from fsldep.runtime.scoring import make_methods, make_suite
from fsldep.runtime.settings import TrainSettings
from fsldep.runtime.trainer import lightning_errors, make_trainer
from fsldep.space import VectorSpace, load, save
from fsldep.space.formats.load import open_space

log = logging.getLogger(__name__)


def train(
    config: DictConfig, folder: Path, log_config: dict[str, Any] | None = None, **given: Any
) -> float | None:
    """Returns the objective. `given` may hold a `model` and `methods` in place of the config's,
    and `log_config` is for the ranks that this starts."""
    training = Training(config, folder, **given)
    if len(training.devices) > 1 and training.ranks.count == 1:
        launch(len(training.devices), _rank, training.config, folder, log_config, given)
    else:
        training.run()
    if training.ranks.rank:
        return None
    return training.objective.read(read_json(folder / "metrics.json"))


def _rank(
    tell: Any, config: DictConfig, folder: Path, log_config: Any, given: dict[str, Any]
) -> None:
    if log_config:
        logging.config.dictConfig(log_config)
    with nullcontext() if log_config else run_log(folder):
        Training(config, folder, **given).run(tell)


class _Orders(NamedTuple):
    """What the first rank tells the others, once it has prepared the corpus."""

    store: Path
    saved: SavedRun | None


class Training:
    """One rank's part in a run. Making it checks the settings, as preparing may take hours."""

    def __init__(
        self,
        config: DictConfig,
        folder: Path,
        model: EmbeddingModel | None = None,
        methods: Sequence[FewShotMethod] = (),
    ) -> None:
        quieten_lightning()
        self.config = config
        self.settings, self.folder, self.ranks = (
            read_settings(config, TrainSettings),
            folder,
            Ranks.detect(),
        )
        self.plan = CorpusPlan(self.settings.data)
        self.model: EmbeddingModel = model or build(config.model, EmbeddingModel)
        self._own_model = model is None
        if (start := self.settings.pretrained).vectors:
            space = open_space(start.vectors, limit=start.limit, allow_pickle=start.allow_pickle)
            log.info(f"Starting from the {len(space.words):,} vectors of {start.vectors}")
            self.model.start_from(Pretrained(space.trained, start.freeze))
            config.model.dim = space.vectors.shape[1]
        self.devices = local_devices(config.trainer, self.ranks)
        if isinstance(self.model, KernelModel):
            self.model.backend_on(self.devices[0])
        self.methods = make_methods(config, self.model.parts, self.model.name, methods)
        for method in self.methods:
            method.to(self.devices[0])
        self.learned = [method for method in self.methods if isinstance(method, LearnedMethod)]
        self.objective, self.suite = Objective(config, self.methods), make_suite(config)
        self.scorer = BenchmarkCallback(
            self.suite,
            [method for method in self.methods if method not in self.learned],
            self.settings.evaluation.every_n_epochs,
        )
        names = [method.name for method in self.methods]
        for name in (often := self.settings.evaluation.fit_each_time):
            check_choice("evaluation.fit_each_time", name, dict.fromkeys([*names, *METHODS]))
        self.scorer.refitted = [method for method in self.learned if method.name in often]
        self.scorer.unscored = {method.name for method in self.learned} - {*often}
        self.identity = identity_of(config, self.model.pretrained)
        self.saved: SavedRun | None = None

    def run(self, tell: Callable[[str], None] | None = None) -> None:
        gradients = self.devices[0].type == "cuda" and not steps_by_kernel(self.model)
        backend = "cpu:gloo,cuda:nccl" if gradients else "gloo"
        with self.ranks.joined(backend, tell), lightning_errors():
            self._trainer([], [])  # to check the user's tools before any long work
            if self.ranks.rank == 0:
                with claimed(self.folder, "train", resume=self.settings.resume):
                    self._lead()
            else:
                self._follow()

    def _follow(self) -> None:
        logging.getLogger("fsldep").setLevel(logging.WARNING)
        if not (orders := self.ranks.from_first(None)):
            return
        if not is_store(orders.store):
            raise FsldepError(
                f"Rank {self.ranks.rank} cannot see the prepared corpus in {orders.store}. Set "
                "FSLDEP_CACHE to a folder that all nodes share."
            )
        self.saved = orders.saved
        self._fit(self._data(Store(orders.store)), [])

    def _lead(self) -> None:
        """Only the first rank evaluates and writes."""
        if not self._has_work():
            self.ranks.from_first(None)
            log.info("The run in %s is finished already.", self.folder)
            if change := changed_since(self.folder, self.config, self.methods):
                log.warning("Its scores are for other settings: %s. Run evaluate on it.", change)
            return
        with logged_run(self.config, self.folder) as loggers:
            self.suite.locate(*self.plan.parser_and_language)
            for method in self.methods:
                method.prepare()
            corpus = self._checked_data.corpus
            for method in self.learned:
                reserved = self.suite.reserved_words(corpus.heldout)
                check_enough_words(method, corpus.vocabulary, reserved)
            self.ranks.from_first(_Orders(corpus.store.folder.absolute(), self.saved))
            fitter = Fitter(corpus.store, self.suite, self.config, self.folder)
            self.scorer.fit, self.scorer.finished = fitter.passing, self._finished
            self.scorer.score_last(self._fit(self._checked_data, loggers), self.model)
            space, learned = self._fit_methods(self._saved_space(), fitter, loggers)
            scores, background = self.scorer.scores | learned, background_settings(self.config)
            finish(self.config, self.folder, scores, space, self.methods, background, loggers)
        print_results(scores, self.methods)
        print(f"The space and metrics.json are in {self.folder}")
        if self.settings.example:
            print_example(space, self.settings.example, self.folder)
        elif (data := self.settings.data).builtin == "sample" and not (data.path or data.dataset):
            print("That was a small sample. For a real corpus, run one of:")
            print("  python train.py model=depmatrix data=wiki38m")
            print("  python train.py model=depmatrix data=files data.path=FILE_OR_FOLDER")

    def _has_work(self) -> bool:
        """Also clears the way for it. A refused resume leaves the folder as it is."""
        folder, finished = self.folder, is_finished(self.folder)
        if not (folder / CHECKPOINT).exists():
            if self.settings.resume and not finished:
                log.info(
                    "There is no checkpoint in %s, so the run starts from the beginning.", folder
                )
            trained = finished
        elif self.settings.resume:
            self.saved = SavedRun.load(folder / CHECKPOINT)
            self.saved.check(self.identity)
            self._checked_data  # noqa: B018  (which refuses another corpus)
            trained = self.saved.is_end(self.config)
        else:
            set_aside(folder, PROGRESS, "Starting again, without resume=true")
            trained = False
        if not trained and (folder / "space").exists():
            set_aside(folder, RESULTS, "Training further")
        return not (trained and finished)

    @cached_property
    def _checked_data(self) -> TripleDataModule:
        self.plan.excluded  # noqa: B018  (which refuses a bad file before any parsing)
        check = self.saved.check if self.saved else lambda identity: None
        store = self.plan.store(approve=lambda fingerprint: check({"the corpus": fingerprint}))
        # spaCy's is only the default, and a corpus in another scheme has its uses without it.
        if not isinstance(parser := self.plan.parser_and_language[0], SpacyParser):
            check_labels(parser, store.labels, "the corpus")
        data = self._data(store)
        check(self.identity)
        return data

    def _data(self, store: Store) -> TripleDataModule:
        start, settings, ranks = self.model.pretrained, self.settings.data, self.ranks.count
        given = start.space.vocabulary if start and start.freeze else None
        # A run of the first release goes on with the vocabulary that it began with.
        fold = self.saved.identity.get("folded words", False) if self.saved else True
        corpus = self.plan.for_training(store, given, fold=fold)
        # The default depends on the device, and a run may be resumed on any.
        earlier = self.saved.identity.get("data.block_tokens") if self.saved else None
        usual = self.model.default_block_tokens(
            store.token_count, ranks, self.devices[0].type == "cuda"
        )
        size = settings.block_tokens or earlier or usual
        self.identity |= {"the corpus": store.fingerprint, "the number of ranks": ranks}
        self.identity |= {
            "the vocabulary": corpus.vocabulary.fingerprint,
            "data.block_tokens": size,
            "folded words": fold,
        }
        feed, seed = self.model.make_feed(corpus), self.settings.seed
        return TripleDataModule(
            corpus, feed, block_tokens=size, loaders=settings.loaders, seed=seed
        )

    def _trainer(self, loggers: list[Logger], callbacks: list[Callback], **limits: int) -> Trainer:
        if self.config.trainer.enable_checkpointing:
            saving = Checkpoints(self.folder, self.settings.checkpoint, self.ranks, self.identity)
            callbacks = [*callbacks, saving]
        kernel = steps_by_kernel(self.model)
        callbacks += [] if kernel else [Repeatable(self.settings.seed)]
        return make_trainer(
            self.config, self.ranks, self.folder, loggers, callbacks, kernel=kernel, **limits
        )

    def _fit(self, data: TripleDataModule, loggers: list[Logger]) -> Trainer:
        limits, saved = {}, self.saved
        if saved and saved.is_end(self.config):  # Lightning then only loads it
            limits = {"max_epochs": -1, "max_steps": saved.place.steps}
        if saved:
            log.info("Resuming after %d steps: %d epoch(s) and %d more", *saved.place)
        trainer = self._trainer(loggers, [self.scorer, FreshClock()], **limits)
        torch.manual_seed(self.settings.seed)
        with self.ranks.shared(saved.path.absolute() if saved else None) as checkpoint:
            trainer.fit(self.model, datamodule=data, ckpt_path=checkpoint, weights_only=True)
        return trainer

    def _saved_space(self) -> VectorSpace:
        if (folder := self.folder / "space").exists():
            return load(folder)
        save(space := replace(self._finished(self.model.space()), folder=folder), folder)
        return space

    def _finished(self, space: VectorSpace) -> VectorSpace:
        if self.settings.pretrained.keep and (start := self.model.pretrained):
            source = start.space
            fitted = {k: v._replace(space=space.fingerprint) for k, v in source.fits.items()}
            space = replace(space, vocabulary=source.vocabulary, fits=fitted)
        return replace(space, parser=self.plan.parser_and_language[0].name)

    def _fit_methods(
        self, space: VectorSpace, fitter: Fitter, loggers: list[Logger]
    ) -> tuple[VectorSpace, Scores]:
        if not self.learned:
            return space, {}
        step, folder = self.model.global_step, self.folder / "space"
        if self._own_model:
            self.model.to_empty(device="meta")  # which frees its memory for fitting
        for place, method in enumerate(self.learned):
            if holds(space, method, self.settings.seed):  # after a resume, or by pretrained.keep
                self.methods[self.methods.index(method)] = self.learned[place] = as_held(
                    space, method
                )
            else:
                space = fitter.saved(method, space, loggers, folder)
        scores = self.suite.score(space, self.learned)
        for logger in loggers:
            logger.log_metrics({k: scores[k] for k in scores.keys() - self.scorer.scores}, step)
        return space, scores
