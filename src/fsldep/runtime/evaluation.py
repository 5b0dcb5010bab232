"""A run of `evaluate`: score few-shot methods on a space, fitting those that it lacks."""

import json
import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger
from omegaconf import DictConfig

from fsldep.core.files import read_json, write_json
from fsldep.core.settings import describe_change, flatten_settings
from fsldep.corpus.prepare import store_folder
from fsldep.corpus.store import Store, is_store
from fsldep.errors import FsldepError
from fsldep.evaluation.callback import log_results
from fsldep.fewshot import FewShotMethod
from fsldep.fewshot.learned import LearnedMethod
from fsldep.fewshot.registry import EARLIER, choose_default_method, restore_methods
from fsldep.parsing.interface import check_labels, find_parser
from fsldep.report.scores import print_results
from fsldep.runtime.config import path_setting, read_settings
from fsldep.runtime.corpus import CorpusPlan
from fsldep.runtime.devices import first_device
from fsldep.runtime.fitting import Fitter, as_held, holds
from fsldep.runtime.folder import claimed, is_finished
from fsldep.runtime.loggers import logged_run, quieten_lightning
from fsldep.runtime.results import Objective, background_of, changed_since, finish, settings_of
from fsldep.runtime.scoring import make_methods, make_suite, scoring_settings
from fsldep.runtime.settings import EvaluateSettings
from fsldep.runtime.trainer import lightning_errors
from fsldep.space import Fit, FitFolder, VectorSpace
from fsldep.space.formats.load import open_space
from fsldep.space.ready import is_ready

log = logging.getLogger(__name__)

_IDENTITY = "identity.json"


class Evaluation:
    """Making it checks the settings. `space` and `methods` replace the config's.

    With `keep`, a method that is fitted here may be added to the space's folder.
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
        self.config = config
        self.settings, self.folder, self.keep = (
            read_settings(config, EvaluateSettings),
            folder,
            keep,
        )
        opening = {key: getattr(self.settings, key) for key in ("limit", "allow_pickle")}
        space = space or open_space(
            str(path_setting(config.space, "space", "RUN/space")), **opening
        )
        self.space = space = space.trained
        self.methods = make_methods(config, space.parts, space.model, methods)
        if config.fewshot.get("skip_unsupported"):
            skip = [method.name for method in self.methods]
            if self.settings.refit:  # each is refitted under its first name
                skip += [name for name in space.fits if name.endswith(EARLIER)]
            self.methods += restore_methods(space, skip=skip)
        device = first_device(config.trainer)
        for method in self.methods:
            method.to(device)
        self.suite, self.objective = make_suite(config), Objective(config, self.methods)
        self.parser = find_parser(self.settings.data.parser or space.parser)
        if self.parser.name != space.parser:
            check_labels(self.parser, space.labels, "the space")

    def run(self) -> float | None:
        """Returns the objective."""
        with claimed(self.folder, "evaluate", resume=self.settings.resume), lightning_errors():
            if self.settings.resume:
                self._check_resumed()
            if is_finished(self.folder):
                log.info("The run in %s is finished already.", self.folder)
            else:
                self._score()
        return self.objective.read(read_json(self.folder / "metrics.json"))

    @cached_property
    def _identity(self) -> dict[str, Any]:
        """What a resumed run must share."""
        methods = {method.name: settings_of(method, self.config) for method in self.methods}
        data = {
            key: getattr(self.settings.data, key)
            for key in ("path", "builtin", "dataset", "max_tokens")
        }
        scoring = asdict(self.settings.evaluation)
        chosen: dict[str, Any] = {"the space": self.space.fingerprint, "fewshot": sorted(methods)}
        chosen |= {"seed": self.settings.seed, "data.parser": self.parser.name}
        groups = scoring_settings(self.config) | {"evaluation": scoring, "fewshot": methods}
        return json.loads(
            json.dumps(chosen | flatten_settings(groups | {"data": data}), default=str)
        )

    def _check_resumed(self) -> None:
        if (path := self.folder / _IDENTITY).exists():
            try:
                change = describe_change(read_json(path), self._identity)
            except (ValueError, AttributeError) as error:
                raise FsldepError(f"{path} is damaged ({error}). Delete it.") from None
        else:
            change = changed_since(self.folder, self.config, self.methods, self.space)
        if change:
            raise FsldepError(
                f"Cannot resume {self.folder}: {change}. Go back to the earlier settings, or "
                "choose another out."
            )

    def _score(self) -> None:
        config, folder = self.config, self.folder
        with logged_run(config, folder) as loggers:
            self.suite.locate(self.parser, self.space.language)
            for method in self.methods:
                method.prepare()
            space = self._fit(loggers)
            self._record_identity()
            self.suite.load(space.vocabulary, space.heldout)
            self._drop_unfair(space)
            scores, methods = self.suite.score(space, self.methods), self.methods
            log_results(loggers, space, scores, step=0)
            background = background_of(space)
            finish(config, folder, scores, space, methods, background, loggers, self.parser.name)
        print_results(scores, methods)
        print(f"metrics.json is in {folder}")

    def _drop_unfair(self, space: VectorSpace) -> None:
        """A fit that nobody asked for must not stop the scoring of a user's own benchmark."""
        for method in [*self.methods] if self.config.fewshot.get("skip_unsupported") else []:
            unasked = is_ready(space, method.name) or method.name.endswith(EARLIER)
            if unasked and (cause := self.suite.seen(space, method)):
                log.warning("Skipping %s, which %s.", method.name, cause)
                self.methods.remove(method)

    def _record_identity(self) -> None:
        write_json(self.folder / _IDENTITY, self._identity)

    def _fit(self, loggers: list[Logger]) -> VectorSpace:
        """The space with the fits to score. Each new one is compared with the default of the space
        as it is stored, which may lack some of this run's other fits."""
        scored = stored = self.space
        for place, method in enumerate(self.methods):
            if not isinstance(method, LearnedMethod):
                continue
            fits = self._finished_fits(method) if self.settings.resume else {}
            if not fits and not self.settings.refit and self._holds(scored, method):
                log.info("%s uses %s.", method.name, scored.describe_fit(method.name))
                self.methods[place] = as_held(scored, method)
                continue
            if not fits:
                fitter = Fitter(self._store(method), self.suite, self.config, self.folder)
                self._record_identity()
                fits = fitter.fit_and_save(method, stored, loggers, self.folder)
            scored = scored.with_fit(method.name, fits[method.name])
            stored = self._add_to_folder(stored, method.name, fits)
        return scored

    def _finished_fits(self, method: LearnedMethod) -> dict[str, Fit]:
        """What this run had saved for a method before it was interrupted."""
        saved, name = FitFolder(self.folder), method.name
        if name not in saved or not self._holds(self.space.with_fit(name, saved[name]), method):
            return {}
        return {each: saved[each] for each in (name + EARLIER, name) if each in saved}

    def _holds(self, space: VectorSpace, method: LearnedMethod) -> bool:
        """A corpus that the user names must be the fit's. An experiment's is for its background."""
        if not holds(space, method, seed := self.settings.seed):
            return False
        data = self.settings.data
        experiments = data.builtin == "wiki38m" and self.config.get("model")
        if not (data.path or data.dataset or (data.builtin and not experiments)):
            return True
        if not (same := holds(space, method, seed, self._named_store.fingerprint)):
            log.info("The space's %s was fitted on another corpus than this one.", method.name)
        return same

    @cached_property
    def _named_store(self) -> Store:
        data, space = self.settings.data, self.space
        parser, language = data.parser or space.parser, data.language or space.language
        return CorpusPlan(replace(data, parser=parser, language=language)).store()

    def _store(self, method: LearnedMethod) -> Store:
        """The corpus to fit on: the config's, or else the one that trained the space."""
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

    def _add_to_folder(self, space: VectorSpace, name: str, fits: dict[str, Fit]) -> VectorSpace:
        """Save the `fits` that fitting `name` gave, if allowed, and return the space as stored."""
        copies = " and ".join(str(FitFolder(self.folder).path(each)) for each in fits)
        if space.folder is None:
            log.info("The space is unchanged, as it has no folder. The fit is in %s", copies)
            return space
        held = FitFolder(space.folder)
        if not self.keep or (name in held and not self.settings.refit):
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
        if choose_default_method(space) == name:
            log.info("It is now that space's default method. Delete the file to undo that.")
        return space
