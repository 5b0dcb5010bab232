"""Fit the learned methods of a run."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from lightning import Trainer
from lightning.pytorch.loggers import Logger
from omegaconf import DictConfig

from fsldep.core.sentence import Sentence
from fsldep.core.settings import flatten_settings, list_defaults
from fsldep.corpus.heldout import Heldout
from fsldep.corpus.store import Store
from fsldep.evaluation.suite import Suite
from fsldep.fewshot.fitting.examples import mark_reserved
from fsldep.fewshot.fitting.fit import fit
from fsldep.fewshot.learned import LearnedMethod
from fsldep.fewshot.registry import restore_method
from fsldep.runtime.config import read_settings
from fsldep.runtime.fit_checkpoints import FitCheckpoints
from fsldep.runtime.selection import fit_and_select
from fsldep.runtime.settings import CheckpointSettings
from fsldep.runtime.trainer import fitting_trainer
from fsldep.space import Fit, FitFolder, VectorSpace
from fsldep.space.ready import is_ready


def holds(space: VectorSpace, method: LearnedMethod, seed: int | None, corpus: str = "") -> bool:
    """Whether the space has this very fit. With no seed or no corpus, any will do. A setting that
    is newer than the fit counts only if it is not at its default, and a fit that comes with
    fsldep also stands for the defaults."""
    if method.name not in space.fits:
        return False
    fitted = method.get_fit(space)
    stored = flatten_settings(list_defaults(type(method)))
    wanted = flatten_settings(method.settings)
    stored = {key: value for key, value in stored.items() if key in wanted}
    stored |= {} if is_ready(space, method.name) else flatten_settings(fitted.settings)
    same_corpus = corpus in ("", fitted.corpus or space.corpus)
    same_settings = wanted in (stored, flatten_settings(fitted.settings))
    return same_settings and same_corpus and seed in (None, fitted.seed)


def as_held(space: VectorSpace, method: LearnedMethod) -> LearnedMethod:
    """The method with the very settings of the space's fit."""
    if method.settings == space.fits[method.name].settings:
        return method
    return cast(LearnedMethod, restore_method(space, method.name).to(method.device))


@dataclass(frozen=True)
class Fitter:
    """It fits on one corpus, for the run in `folder`."""

    store: Store
    suite: Suite
    config: DictConfig
    folder: Path

    def saved(
        self, method: LearnedMethod, space: VectorSpace, loggers: list[Logger], into: Path
    ) -> VectorSpace:
        """Fit a method or resume its fit, save it under `into`, and return the space with it."""
        for name, fitted in self.fit_and_save(method, space, loggers, into).items():
            space = space.with_fit(name, fitted)
        return space

    def fit_and_save(
        self, method: LearnedMethod, space: VectorSpace, loggers: list[Logger], into: Path
    ) -> dict[str, Fit]:
        """The same, but returns only the fits that it saved, as `fit_and_select` gives them."""
        config, path = self.config, self.folder / "fitting" / f"{method.name}.ckpt"
        identity: dict[str, Any] = {
            "the space": space.fingerprint,
            "the corpus": self.store.fingerprint,
        }
        identity |= {"seed": config.seed or 0} | flatten_settings(method.settings, f"{method.key}.")
        saving = FitCheckpoints(
            path, read_settings(config, CheckpointSettings, "checkpoint"), identity
        )
        callbacks = [saving] * bool(config.trainer.enable_checkpointing)
        trainer = fitting_trainer(config, into, loggers, callbacks=callbacks)
        if config.resume:
            saving.resume()

        def run_fit(reserved: set[str], heldout: Heldout) -> Fit:
            checkpoint = saving.start(mark_reserved(space.vocabulary, reserved))
            return self._fit(method, space, trainer, reserved, heldout.sentences, checkpoint)

        fits = fit_and_select(
            method,
            space,
            run_fit,
            reserved=self.suite.reserved_words(space.heldout),
            store=self.store if saving.can_reserve else None,
        )
        for name, fitted in fits.items():
            FitFolder(into).save(name, fitted)
        saving.finish()
        return fits

    def passing(self, method: LearnedMethod, space: VectorSpace) -> VectorSpace:
        """The space at an epoch's end with a fit that is only scored: it is not saved or logged."""
        trainer = fitting_trainer(self.config, self.folder, [])
        reserved = self.suite.reserved_words(space.heldout)
        return space.with_fit(method.name, self._fit(method, space, trainer, reserved))

    def _fit(
        self,
        method: LearnedMethod,
        space: VectorSpace,
        trainer: Trainer,
        reserved: Collection[str],
        unseen: Iterable[Sentence] = (),
        checkpoint: Path | None = None,
    ) -> Fit:
        return fit(
            method,
            space,
            self.store,
            trainer,
            reserved=reserved,
            seed=self.config.seed or 0,
            unseen=unseen,
            loaders=self.config.data.loaders,
            checkpoint=checkpoint,
        )
