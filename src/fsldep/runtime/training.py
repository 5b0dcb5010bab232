"""A run of `train`: train a background space, score it and save it."""

import logging.config
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from lightning import Callback, Trainer
from lightning.pytorch.loggers import Logger
from omegaconf import DictConfig, OmegaConf

from fsldep.core.vocabulary import WORD_RULES
from fsldep.corpus.store import Store, is_store
from fsldep.errors import FsldepError, check_choice
from fsldep.evaluation.callback import BenchmarkCallback
from fsldep.evaluation.record import describe_training
from fsldep.fewshot import FewShotMethod
from fsldep.fewshot.fitting.fit import check_enough_words
from fsldep.fewshot.learned.method import LearnedMethod, list_learned
from fsldep.fewshot.registry import METHODS
from fsldep.migrations import choose_word_rules
from fsldep.models import EmbeddingModel, KernelModel, TripleDataModule
from fsldep.models.embedding_model import Pretrained
from fsldep.models.kernel_model import is_trained_by_kernel
from fsldep.models.replicas import choose_group_backend
from fsldep.parsing.interface import check_labels, find_parser
from fsldep.parsing.locations import FAST, SPACY_ENGLISH
from fsldep.parsing.spacy_parser import SpacyParser
from fsldep.runtime.checkpoints import CHECKPOINT, Checkpoints, SavedRun
from fsldep.runtime.config import build, read_settings, to_plain
from fsldep.runtime.corpus import CorpusPlan
from fsldep.runtime.devices import local_devices
from fsldep.runtime.fitting import fit_within_run
from fsldep.runtime.folder import Identity, RunFolder, check_same_run
from fsldep.runtime.loggers import open_loggers, quieten_lightning, show_messages
from fsldep.runtime.ranks import Ranks, launch
from fsldep.runtime.scoring import (
    adopt_stored_settings,
    check_objective,
    describe_scoring_change,
    has_same_fit,
    make_methods,
    make_suite,
    print_next_steps,
    read_objective,
    save_scores,
    show_scores,
)
from fsldep.runtime.settings import TrainSettings
from fsldep.runtime.trainer import convert_lightning_errors, make_fitting_trainer, make_trainer
from fsldep.space import VectorSpace, load, save
from fsldep.space.formats.load import open_space

log = logging.getLogger(__name__)

_FREE_MODEL_KEYS = ("threads", "backend")  # which a resumed run may change
# What is set aside when a run starts again, and when a finished one trains further.
_PROGRESS = ("checkpoints", "fitting", "logs")
_RESULTS = (
    "metrics.json",
    "intervals.json",
    "bootstrap.safetensors",
    "predictions",
    "space",
    "fitting",
)


def train(
    config: DictConfig,
    folder: Path,
    log_config: dict[str, Any] | None = None,
    model: EmbeddingModel | None = None,
    methods: Sequence[FewShotMethod] = (),
) -> float | None:
    """Do a whole run, on as many ranks as the config asks for, and return its objective.

    Args:
        config: As conf/train.yaml composes it.
        folder: The run's folder.
        log_config: Hydra's logging config, for the ranks that this starts.
        model: One to train in place of the config's.
        methods: Some to score in place of the config's.
    """
    training = Training(config, folder, model, methods)
    if len(training.devices) > 1 and training.ranks.count == 1:
        launch(len(training.devices), _train_on_rank, config, folder, log_config, model, methods)
    else:
        training.run()
    if training.ranks.rank > 0:
        return None
    return read_objective(training.settings.objective, folder)


def _train_on_rank(
    send_error: Callable[[str], None],
    config: DictConfig,
    folder: Path,
    log_config: dict[str, Any] | None,
    model: EmbeddingModel | None,
    methods: Sequence[FewShotMethod],
) -> None:
    if log_config:
        logging.config.dictConfig(log_config)
    with nullcontext() if log_config else show_messages(folder):
        Training(config, folder, model, methods).run(send_error)


class _StartingPoint(NamedTuple):
    """What the first rank tells the others, once it has prepared the corpus."""

    store: Path
    resumed: SavedRun | None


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
        self.settings = read_settings(config, TrainSettings)
        self.folder = RunFolder(folder, "train", resume=self.settings.resume)
        self.ranks = Ranks.detect()

        self.model: EmbeddingModel = model or build(config.model, EmbeddingModel)
        self._owns_model = model is None
        self._load_pretrained_vectors()
        self._note_model_settings()
        self.devices = local_devices(config.trainer, self.ranks)
        self.plan = self._plan_corpus()
        if isinstance(self.model, KernelModel):
            self.model.backend_on(self.devices[0])

        _, language = self.plan.parser_and_language
        self.methods = make_methods(config, self.model.parts, self.model.name, language, methods)
        for method in self.methods:
            method.to(self.devices[0])
        check_objective(self.settings, self.methods)
        self.suite = make_suite(config)
        self._make_fitting_trainer = partial(
            make_fitting_trainer, config.trainer, folder, with_tools=False
        )
        self.scorer = self._make_scorer()

        self.identity = self._identify_settings()  # `_make_data` adds the corpus's part
        self.resumed: SavedRun | None = None
        self._data: TripleDataModule | None = None

    def _load_pretrained_vectors(self) -> None:
        start = self.settings.pretrained
        if start.vectors:
            space = open_space(start.vectors, limit=start.limit, allow_pickle=start.allow_pickle)
            log.info(f"Starting from the {len(space.words):,} vectors of {start.vectors}")
            self.model.start_from(Pretrained(space.trained, start.freeze))
            self.config.model.dim = space.vectors.shape[1]

    def _note_model_settings(self) -> None:
        """Put into the config what the model really uses, where that may differ or be left out."""
        node = self.config.model
        is_ours = node._target_.startswith("fsldep.models.")
        for key in self.model.first_revision if isinstance(self.model, KernelModel) else ():
            if is_ours or key in node:
                OmegaConf.update(node, key, getattr(self.model, key), force_add=True)

    def _plan_corpus(self) -> CorpusPlan:
        """Settle which parser is meant, and note it in the config, by which reports pool runs."""
        data, pretrained = self.settings.data, self.model.pretrained
        name = data.parser or self._find_earlier_parser()
        if not name and self.settings.pretrained.keep and pretrained:
            # The fits that are kept should get such parses as they have learned from.
            name = FAST if pretrained.space.parser == FAST else SPACY_ENGLISH
        plan = CorpusPlan(replace(data, parser=name), self.devices)
        self.config.data.parser = FAST if plan.parser_and_language[0].name == FAST else name
        return plan

    def _find_earlier_parser(self) -> str | None:
        """Name the parser of the run that is resumed, unless that run failed for want of it."""
        with suppress(FsldepError):
            name = self.folder.read_resumed_setting("data.parser")
            if name and not (self.folder.path / CHECKPOINT).exists():
                find_parser(name).identity()
            return name
        return None

    def _make_scorer(self) -> BenchmarkCallback:
        scoring = self.settings.evaluation
        known = dict.fromkeys([*(method.name for method in self.methods), *METHODS])
        for name in scoring.fit_each_time:
            check_choice("evaluation.fit_each_time", name, known)
        return BenchmarkCallback(
            self.methods,
            self.suite,
            every_n_epochs=scoring.every_n_epochs,
            fit_each_time=scoring.fit_each_time,
            fit_at_end=False,  # the run then fits them itself, and saves them
            # A user's callback may watch any score, from the first epoch on.
            postpone=not (self.config.callbacks or self.config.trainer.get("callbacks")),
            seed=self.settings.seed,
            loaders=self.settings.data.loaders,
            workers=self.plan.workers,
            make_trainer=partial(self._make_fitting_trainer, []),
            finish_space=self._finish_space,
        )

    def _identify_settings(self) -> Identity:
        """List the settings that decide the weights, and that are known before the corpus is."""
        settings, pretrained = self.settings, self.model.pretrained
        model = to_plain(self.config.model)
        return {f"model.{key}": model[key] for key in model if key not in _FREE_MODEL_KEYS} | {
            "pretrained.vectors": pretrained.space.fingerprint if pretrained else None,
            "data.min_count": settings.data.min_count,
            "data.lowercase": settings.data.lowercase,
            "data.heldout_words": settings.data.heldout_words,
            "pretrained.freeze": settings.pretrained.freeze,
            "seed": settings.seed,
        }

    def run(self, send_error: Callable[[str], None] | None = None) -> None:
        """Join the other ranks and train. `send_error` is for a rank that `launch` started."""
        has_nccl = choose_group_backend(self.devices[0]) == "nccl"
        shares_gradients = not is_trained_by_kernel(self.model)
        backend = "cpu:gloo,cuda:nccl" if has_nccl and shares_gradients else "gloo"
        with self.ranks.join(backend, send_error), convert_lightning_errors():
            self._make_trainer([], [])  # to check the user's tools before any long work
            if self.ranks.rank == 0:
                with self.folder.claim():
                    self._lead()
            else:
                self._follow()

    def _follow(self) -> None:
        """Do the part of any rank but the first, which is only to train."""
        logging.getLogger("fsldep").setLevel(logging.WARNING)
        start: _StartingPoint | None = self.ranks.broadcast(None)
        if start is None:
            return
        if not is_store(start.store):
            raise FsldepError(
                f"Rank {self.ranks.rank} cannot see the prepared corpus in {start.store}. Set "
                "FSLDEP_CACHE to a folder that all nodes share."
            )
        if start.resumed:
            self._take_up(start.resumed)
        self._train_model(self._make_data(Store(start.store)), [])

    def _lead(self) -> None:
        """Do the first rank's part, which is also to prepare the corpus, to score and to write."""
        path = self.folder.path
        if not self._open_earlier_run():
            self.ranks.broadcast(None)
            log.info("The run in %s is finished already.", path)
            if change := describe_scoring_change(path, self.config, self.methods):
                log.warning("Its scores are for other settings: %s. Run evaluate on it.", change)
            return
        self.folder.begin(self.config)
        with open_loggers(self.folder, self.config, self.model.name, self.methods) as loggers:
            self.suite.locate(*self.plan.parser_and_language, self.plan.workers.local_gpus)
            for method in self.methods:
                method.prepare()
            data = self._data or self._prepare_data()
            self.folder.record(self.identity)
            corpus = data.corpus
            for method in list_learned(self.methods):
                reserved = self.suite.reserved_words(corpus.heldout)
                check_enough_words(method, corpus.vocabulary, reserved)

            self.ranks.broadcast(_StartingPoint(corpus.store.folder.absolute(), self.resumed))
            self._train_model(data, loggers)

            space = self._save_space()
            self.scorer.score_postponed(space, loggers)
            if list_learned(self.methods):
                space = self._fit_methods(space, corpus.store, loggers)
                learned_scores = self.suite.score(space, list_learned(self.methods))
                self.scorer.update(learned_scores, space, loggers)
            scores = self.scorer.scores
            background = describe_training(to_plain(self.config))
            save_scores(
                self.config, path, scores, space, self.methods, self.suite, background, loggers
            )
        show_scores(scores, self.methods, path)
        print_next_steps(self.settings, space, path)

    def _open_earlier_run(self) -> bool:
        """Check what the folder holds, and set aside what will be replaced.

        Returns whether any work is left. A refusal comes before anything is moved.
        """
        folder = self.folder
        is_trained = False
        if not (folder.path / CHECKPOINT).exists():
            is_trained = folder.is_finished
            if is_trained:
                folder.check(self.identity)
            elif folder.resume:
                log.info(
                    "There is no checkpoint in %s, so the run starts from the beginning.",
                    folder.path,
                )
        elif folder.resume:
            saved = SavedRun.load(folder.path / CHECKPOINT)
            self._take_up(saved)
            self._check_resumed(self.identity)
            self._data = self._prepare_data()  # which refuses another corpus
            is_trained = saved.is_trained(self.config)
        else:
            folder.set_aside(_PROGRESS, "Starting again, without resume=true")
        if not is_trained and (folder.path / "space").exists():
            folder.set_aside(_RESULTS, "Training further")
        return not (is_trained and folder.is_finished)

    def _take_up(self, saved: SavedRun) -> None:
        """Note the run to resume. An earlier release's goes on with the model that it had."""
        self.resumed = saved
        if isinstance(self.model, KernelModel) and self.model.adopt_revision(saved.revision):
            unused = ", ".join(f"model.{key}" for key in self.model.first_revision)
            log.info("An earlier release began this run, so it goes on without %s.", unused)
            self._note_model_settings()
            self.identity |= self._identify_settings()

    def _check_resumed(self, identity: Identity) -> None:
        """Refuse a checkpoint of another run. The manifest may be a later start's."""
        if self.resumed:
            check_same_run(self.resumed.path, self.resumed.identity, identity)

    def _prepare_data(self) -> TripleDataModule:
        """Prepare the corpus, and refuse it as early as can be if it is not the checkpoint's."""
        self.plan.excluded  # noqa: B018  (which refuses a bad file before any parsing)
        store = self.plan.store(
            lambda found: self._check_resumed({"the corpus": found}),
            parse=self.model.reads_parses,
        )
        if self.model.reads_parses:
            store = self.plan.add_parses(store)
        parser, _ = self.plan.parser_and_language
        # A parsed corpus gets spaCy's unasked, and one in another scheme has its uses without it.
        if store.is_parsed and not isinstance(parser, SpacyParser):
            check_labels(parser, store.labels, "the corpus")
        data = self._make_data(store)
        self._check_resumed(self.identity)
        return data

    def _make_data(self, store: Store) -> TripleDataModule:
        """Make the model's data from a store, and add what that decides to the identity."""
        settings, pretrained = self.settings.data, self.model.pretrained
        earlier = self.resumed.identity if self.resumed else {}
        rules = choose_word_rules(earlier)
        frozen = pretrained.space.vocabulary if pretrained and pretrained.freeze else None
        corpus = self.plan.for_training(store, frozen, rules)
        # The default size depends on the device, and a run may be resumed on any.
        on_gpu = self.devices[0].type == "cuda"
        block_tokens = (
            settings.block_tokens
            or earlier.get("data.block_tokens")
            or self.model.default_block_tokens(store.token_count, self.ranks.count, on_gpu)
        )
        self.identity |= {
            "the corpus": store.fingerprint,
            "the number of ranks": self.ranks.count,
            "the vocabulary": corpus.vocabulary.fingerprint,
            "data.block_tokens": block_tokens,
            "folded words": rules == WORD_RULES,
        }
        return TripleDataModule(
            corpus,
            self.model.make_feed(corpus),
            block_tokens=block_tokens,
            loaders=settings.loaders,
            seed=self.settings.seed,
        )

    def _make_trainer(
        self, loggers: list[Logger], callbacks: list[Callback], **limits: int
    ) -> Trainer:
        path, settings = self.folder.path, self.settings
        if self.config.trainer.enable_checkpointing:
            saver = Checkpoints(path / CHECKPOINT, settings.checkpoint, self.identity, self.ranks)
            callbacks = [*callbacks, saver]
        return make_trainer(
            self.config,
            self.ranks,
            path,
            loggers,
            callbacks,
            seed=settings.seed,
            uses_kernel=is_trained_by_kernel(self.model),
            **limits,
        )

    def _train_model(self, data: TripleDataModule, loggers: list[Logger]) -> None:
        resumed, limits = self.resumed, {}
        if resumed:
            log.info("Resuming after %d steps: %d epoch(s) and %d more steps", *resumed.place)
        if resumed and resumed.is_trained(self.config):  # Lightning then only loads it
            limits = {"max_epochs": -1, "max_steps": resumed.place.steps}
        trainer = self._make_trainer(loggers, [self.scorer], **limits)
        torch.manual_seed(self.settings.seed)
        with self.ranks.share_file(resumed.path.absolute() if resumed else None) as checkpoint:
            trainer.fit(self.model, datamodule=data, ckpt_path=checkpoint, weights_only=True)

    def _finish_space(self, space: VectorSpace) -> VectorSpace:
        """Add the parser's name to the model's space, and what pretrained.keep keeps."""
        if self.settings.pretrained.keep and self.model.pretrained:
            source = self.model.pretrained.space
            fits = {
                name: fit._replace(space=space.fingerprint) for name, fit in source.fits.items()
            }
            space = replace(space, vocabulary=source.vocabulary, fits=fits)
        parser, _ = self.plan.parser_and_language
        return replace(space, parser=parser.name)

    def _save_space(self) -> VectorSpace:
        """Save the trained space, or load it if the run had saved it before it was interrupted."""
        folder = self.folder.path / "space"
        if folder.exists():
            return load(folder)
        space = replace(self._finish_space(self.model.space()), folder=folder)
        save(space, folder)
        log.info("The vectors are saved in %s", folder)
        return space

    def _fit_methods(self, space: VectorSpace, store: Store, loggers: list[Logger]) -> VectorSpace:
        """Fit the learned methods that the space lacks, and return it with them."""
        if self._owns_model:
            self.model.to_empty(device="meta")  # which frees its memory for fitting
        for place, method in enumerate(self.methods):
            if not isinstance(method, LearnedMethod):
                continue
            if has_same_fit(space, method, self.settings.seed):  # resumed, or pretrained.keep
                self.methods[place] = adopt_stored_settings(space, method)
                continue
            fits = fit_within_run(
                method,
                space,
                store,
                reserved=self.suite.reserved_words(space.heldout),
                run=self.folder,
                settings=self.settings,
                workers=self.plan.workers,
                make_trainer=partial(self._make_fitting_trainer, loggers),
                into=self.folder.path / "space",
            )
            for name, fitted in fits.items():
                space = space.with_fit(name, fitted)
        return space
