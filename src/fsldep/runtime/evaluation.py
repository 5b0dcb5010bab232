"""A run of `evaluate`: score few-shot methods on a space, fitting those that it lacks."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property, partial
from pathlib import Path

from lightning.pytorch.loggers import Logger
from omegaconf import DictConfig

from fsldep.core.settings import flatten_settings
from fsldep.corpus.store import Store, is_store, store_folder
from fsldep.errors import FsldepError
from fsldep.evaluation.curves import log_results
from fsldep.fewshot import FewShotMethod
from fsldep.fewshot.learned import LearnedMethod
from fsldep.fewshot.registry import choose_default_method, restore_methods
from fsldep.parsing.interface import check_labels, find_parser
from fsldep.runtime.checkpoints import SavedRun
from fsldep.runtime.config import read_settings, require_path
from fsldep.runtime.corpus import CorpusPlan
from fsldep.runtime.devices import first_device
from fsldep.runtime.fitting import FIT_CHECKPOINTS, fit_within_run
from fsldep.runtime.folder import Identity, RunFolder
from fsldep.runtime.loggers import open_loggers, quieten_lightning
from fsldep.runtime.scoring import (
    adopt_stored_settings,
    check_objective,
    describe_background,
    describe_methods,
    describe_scoring,
    has_same_fit,
    make_methods,
    make_suite,
    read_objective,
    save_scores,
    show_scores,
)
from fsldep.runtime.settings import EvaluateSettings
from fsldep.runtime.trainer import convert_lightning_errors, make_fitting_trainer
from fsldep.space import Fit, FitFolder, VectorSpace
from fsldep.space.fits import EARLIER
from fsldep.space.formats.load import open_space
from fsldep.space.ready import CONTEXT_NAME, SPELLING_NAME, has_ready_speller, is_ready

log = logging.getLogger(__name__)

_CORPUS_KEYS = ("path", "builtin", "dataset", "max_tokens")  # which a resumed run must share


class Evaluation:
    """One run of `evaluate`. Making it checks the settings.

    Args:
        config: As conf/evaluate.yaml composes it.
        folder: The run's folder.
        keep: Whether a method that is fitted here may be added to the space's folder.
        space: One to use in place of the config's.
        methods: Some to score in place of the config's.
    """

    def __init__(
        self,
        config: DictConfig,
        folder: Path,
        *,
        keep: bool = True,
        space: VectorSpace | None = None,
        methods: Sequence[FewShotMethod] = (),
    ) -> None:
        quieten_lightning()
        self.config, self.keep = config, keep
        self.settings = settings = read_settings(config, EvaluateSettings)
        self.folder = RunFolder(folder, "evaluate", resume=settings.resume)
        if space is None:
            path = require_path(settings.space, "space", "RUN/space")
            space = open_space(str(path), limit=settings.limit, allow_pickle=settings.allow_pickle)
        self.space = space = space.trained

        self.methods = make_methods(config, space.parts, space.model, space.language, methods)
        self._scores_all = bool(config.fewshot.get("skip_unsupported"))  # as fewshot=all does
        if self._scores_all:
            skip = [method.name for method in self.methods]
            if settings.refit:  # each is refitted under its first name
                skip += [name for name in space.fits if name.endswith(EARLIER)]
            self.methods += restore_methods(space, skip=skip)
        device = first_device(config.trainer)
        for method in self.methods:
            method.to(device)

        self.suite = make_suite(config)
        check_objective(settings, self.methods)
        self.parser = find_parser(settings.data.parser or space.parser)
        if self.parser.name != space.parser:
            check_labels(self.parser, space.labels, "the space")
        data = settings.data
        data = replace(data, parser=self.parser.name, language=data.language or space.language)
        self.plan = CorpusPlan(data, [device])  # by default with the space's parser and language
        self.identity = self._identify()

    def run(self) -> float | None:
        """Fit and score, unless the run is finished already, and return its objective."""
        with self.folder.claim(), convert_lightning_errors():
            self.folder.check(self.identity)
            if self.folder.is_finished:
                log.info("The run in %s is finished already.", self.folder.path)
            else:
                self._score()
        return read_objective(self.settings.objective, self.folder.path)

    def _identify(self) -> Identity:
        """List what a resumed run must share: the space, the methods and the way of scoring."""
        settings = self.settings
        methods = describe_methods(self.config, self.methods, self.space)
        groups = describe_scoring(self.config) | {
            "evaluation": asdict(settings.evaluation),
            "fewshot": methods,
            "data": {key: getattr(settings.data, key) for key in _CORPUS_KEYS},
        }
        return {
            "the space": self.space.fingerprint,
            "fewshot": sorted(methods),
            "seed": settings.seed,
            "data.parser": self.parser.name,
            **flatten_settings(groups),
        }

    def _score(self) -> None:
        path = self.folder.path
        self.folder.begin(self.config)
        with open_loggers(self.folder, self.config, self.space.model, self.methods) as loggers:
            self.suite.locate(self.parser, self.space.language, self.plan.workers.local_gpus)
            for method in self.methods:
                method.prepare()
            space = self._fit_methods(loggers)
            self.folder.record(self.identity)
            self.suite.load(space.vocabulary, space.heldout)
            if self._scores_all:
                self._drop_unfair_methods(space)
            scores = self.suite.score(space, self.methods)
            log_results(loggers, space, scores, step=0, epoch=0)
            background = describe_background(space)
            if self.parser.name != space.parser:
                background["benchmark_parser"] = self.parser.name
            save_scores(
                self.config, path, scores, space, self.methods, self.suite, background, loggers
            )
        show_scores(scores, self.methods, path)
        print(f"metrics.json is in {path}")

    def _drop_unfair_methods(self, space: VectorSpace) -> None:
        """Leave out the fits that nobody asked for, if they learned from a benchmark's targets.

        They would otherwise stop the scoring of a user's own benchmark.
        """
        for method in list(self.methods):
            unasked = is_ready(space, method.name) or method.name.endswith(EARLIER)
            if unasked and (cause := self.suite.seen(space, method)):
                log.warning("Skipping %s, which %s.", method.name, cause)
                self.methods.remove(method)

    def _fit_methods(self, loggers: list[Logger]) -> VectorSpace:
        """Fit the learned methods that need it, and return the space with the fits to score.

        Each new fit is compared with the default of the space as it is stored, which may lack some
        of this run's other fits.
        """
        scored = stored = self.space
        path = self.folder.path
        for place, method in enumerate(self.methods):
            if not isinstance(method, LearnedMethod):
                continue
            fits = self._read_finished_fits(method) if self.folder.resume else {}
            if not fits and not self.settings.refit and self._has_fit(scored, method):
                log.info("%s uses %s.", method.name, scored.describe_fit(method.name))
                self.methods[place] = adopt_stored_settings(scored, method)
                continue
            if not fits:
                store = self._find_store(method)
                self.folder.record(self.identity)
                fits = fit_within_run(
                    method,
                    stored,
                    store,
                    reserved=self.suite.reserved_words(stored.heldout),
                    run=self.folder,
                    settings=self.settings,
                    workers=self.plan.workers,
                    make_trainer=partial(make_fitting_trainer, self.config.trainer, path, loggers),
                    into=path,
                )
            scored = scored.with_fit(method.name, fits[method.name])
            stored = self._save_with_space(stored, method.name, fits)
        return scored

    def _read_finished_fits(self, method: LearnedMethod) -> dict[str, Fit]:
        """Read what this run had saved for a method before it was interrupted, if anything."""
        saved, name = FitFolder(self.folder.path), method.name
        if name not in saved or not self._has_fit(self.space.with_fit(name, saved[name]), method):
            return {}
        fits = {each: saved[each] for each in (name + EARLIER, name) if each in saved}
        if name == CONTEXT_NAME and has_ready_speller(saved):  # which was put on top of that fit
            fits[SPELLING_NAME] = saved[SPELLING_NAME]
        return fits

    def _has_fit(self, space: VectorSpace, method: LearnedMethod) -> bool:
        """Whether the space holds this fit, and fitted it on the user's corpus if one is named."""
        data, seed = self.settings.data, self.settings.seed
        if not has_same_fit(space, method, seed):
            return False
        # An experiment names a model and wiki38m, but that corpus is meant for the background.
        is_experiments = data.builtin == "wiki38m" and self.config.get("model")
        if not (data.path or data.dataset or (data.builtin and not is_experiments)):
            return True
        if any(has_same_fit(space, method, seed, each) for each in self._named_store.fingerprints):
            return True
        log.info("The space's %s was fitted on another corpus than this one.", method.name)
        return False

    @cached_property
    def _named_store(self) -> Store:
        """The config's corpus."""
        return self.plan.store(prefer=self._read_resumed_corpus() or self.space.corpus)

    def _read_resumed_corpus(self) -> str:
        """Give the fingerprint of the store on which a resumed run has begun to fit, or "".

        The run keeps to that store, even if newer text rules would prepare its corpus again.
        """
        if not self.folder.resume:
            return ""
        names = [method.name for method in self.methods]
        checkpoints = (self.folder.path / FIT_CHECKPOINTS / f"{name}.ckpt" for name in names)
        if path := next(filter(Path.exists, checkpoints), None):
            return SavedRun.load(path).identity.get("the corpus", "")
        saved = FitFolder(self.folder.path)
        return next((saved[name].corpus for name in names if name in saved), "")

    def _find_store(self, method: LearnedMethod) -> Store:
        """Find the corpus to fit on: the config's, or else the one that trained the space."""
        data, space = self.settings.data, self.space
        if data.path or data.builtin or data.dataset:
            return self._named_store
        if not is_store(folder := store_folder(space.corpus)):
            cause = (
                f"corpus is not in {folder.parent}" if space.corpus else "vectors have no corpus"
            )
            raise FsldepError(
                f"{method.name} must be fitted, but the space's {cause}. "
                f"Run `{method.command(space)} data.path=FILE_OR_FOLDER`."
            )
        return Store(folder).verified()

    def _save_with_space(self, space: VectorSpace, name: str, fits: dict[str, Fit]) -> VectorSpace:
        """Save the `fits` that fitting `name` gave, if allowed, and return the space as stored."""
        copies = " and ".join(str(FitFolder(self.folder.path).path(each)) for each in fits)
        if space.folder is None:
            log.info("The space is unchanged, as it has no folder. The fit is in %s", copies)
            return space
        held = FitFolder(space.folder)
        is_held = name in held and not (name == SPELLING_NAME and has_ready_speller(held))
        if not self.keep or (is_held and not self.settings.refit):
            log.info("The space is unchanged. To use this fit, copy %s to %s", copies, held.folder)
            return space
        try:
            for each, fitted in fits.items():
                held.save(each, fitted)
                space = space.with_fit(each, fitted)
        except OSError as error:
            log.warning(
                "Cannot write to %s (%s). The fit is %s", held.folder, error.strerror, copies
            )
            return space
        log.info("%s is saved with the space, in %s", name, held.folder)
        if (default := choose_default_method(space)) == name:
            log.info("It is now that space's default method. Delete the file to undo that.")
        elif default == SPELLING_NAME and default in fits:
            log.info("So is %s, now that space's default. Delete both files to undo that.", default)
        return space
