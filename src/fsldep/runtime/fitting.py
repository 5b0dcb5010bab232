"""The two ways to fit a learned method, which both go through `fit_and_select`.

`train` and `evaluate` call `fit_within_run`, which adds checkpoints and saves the fit. `fsldep fit`
and `Space.fit` call `fit_method`, which has a shorter recipe.
"""

from collections.abc import Callable, Collection
from os import PathLike
from pathlib import Path
from typing import TypeVar

from lightning import Trainer

from fsldep.core.settings import check_value, flatten_settings, merge_settings
from fsldep.corpus.settings import DataSettings
from fsldep.corpus.store import Store
from fsldep.corpus.training import TrainingCorpus
from fsldep.corpus.workers import Workers
from fsldep.errors import FsldepError
from fsldep.evaluation.suite import list_reserved_words
from fsldep.fewshot import FewShotMethod
from fsldep.fewshot.learned import DependencyALaCarte, LearnedMethod
from fsldep.fewshot.registry import (
    make_method,
)
from fsldep.runtime.checkpoints import Checkpoints, SavedRun
from fsldep.runtime.config import compose_config
from fsldep.runtime.corpus import CorpusPlan
from fsldep.runtime.devices import first_device
from fsldep.runtime.folder import RunFolder, check_same_run
from fsldep.runtime.loggers import quieten_lightning, show_messages
from fsldep.runtime.selection import fit_and_select
from fsldep.runtime.settings import EvaluateSettings, TrainSettings
from fsldep.runtime.trainer import make_fitting_trainer
from fsldep.space import Fit, FitFolder, VectorSpace
from fsldep.space.fits import EARLIER
from fsldep.space.ready import SPELLING_NAME, has_ready_speller, is_ready

AnySpace = TypeVar("AnySpace", bound=VectorSpace)

FIT_CHECKPOINTS = "fitting"  # the folder that has them, within a run's

# What `fsldep fit` and `Space.fit` change in the settings of dep_alacarte and its variants, so that
# a corpus of a million tokens takes about two minutes.
SHORT_FIT = {
    "temperature": 0.1,
    "fit": {
        "epochs": 2,
        "min_steps": 400,
        "count_power": 0.3,
        "pool_words": 1000,
        "pool_share": 0.15,
    },
}
# The further changes where the space has a ready fit to start from.
FURTHER_FIT = {"fit": {"epochs": 1, "min_steps": 200, "rate": 1e-3}}


def fit_within_run(
    method: LearnedMethod,
    space: VectorSpace,
    store: Store,
    *,
    reserved: Collection[str],
    run: RunFolder,
    settings: TrainSettings | EvaluateSettings,
    workers: Workers,
    make_trainer: Callable[..., Trainer],
    into: Path,
) -> dict[str, Fit]:
    """Fit a method or resume its fit, and save what `fit_and_select` returns in the folder `into`.

    `make_trainer` takes the keyword `checkpoints`. The checkpoint lasts until the fit is saved.
    """
    path, seed = run.path / FIT_CHECKPOINTS / f"{method.name}.ckpt", settings.seed or 0
    identity = {"the space": space.fingerprint, "the corpus": store.fingerprint, "seed": seed}
    identity |= flatten_settings(method.settings, f"{method.key}.")
    resumed = SavedRun.load(path) if run.resume and path.exists() else None
    if resumed:
        check_same_run(path, resumed.identity, identity)
    checkpoints = Checkpoints(path, settings.checkpoint, identity, for_fit=True)
    fits = fit_and_select(
        method,
        space,
        store,
        make_trainer(checkpoints=checkpoints),
        reserved=reserved,
        seed=seed,
        loaders=settings.data.loaders,
        workers=workers,
        checkpoints=checkpoints,
        resumed=resumed,
    )
    saved = FitFolder(into)
    if method.name != SPELLING_NAME and SPELLING_NAME in saved and not has_ready_speller(saved):
        fits.pop(SPELLING_NAME, None)  # the run has fitted a speller of its own
    for name, fitted in fits.items():
        saved.save(name, fitted)
    checkpoints.discard()
    return fits


def fit_method(
    space: AnySpace,
    corpus: TrainingCorpus | str | PathLike[str],
    chosen: str | FewShotMethod,
    trainer: Trainer | None,
    seed: int,
    reading: dict[str, str | None],
) -> AnySpace:
    """Do the work of `Space.fit`, and return a copy of the space that holds the fit.

    `reading` has those of the `DataSettings` that say how the corpus's files are read.
    """
    method, start = _plan_short_fit(space, chosen) if isinstance(chosen, str) else (chosen, None)
    if not isinstance(method, LearnedMethod):
        raise FsldepError(f"{method.name} is not a learned method, so it needs no fitting.")
    quieten_lightning()
    with compose_config("train", [], None) as config, show_messages(None):
        if trainer is None:
            method.to(first_device(config.trainer))  # which refuses a GPU that cannot be used
            trainer = make_fitting_trainer(config.trainer, Path(), [])
        method.choose_language(space.language)
        method.prepare()
        path = corpus.store.folder if isinstance(corpus, TrainingCorpus) else corpus
        source = {"path": str(path), "parser": space.parser, "language": space.language}
        data = check_value("data", source | reading, DataSettings)
        plan = CorpusPlan(data, [trainer.strategy.root_device])
        if isinstance(corpus, TrainingCorpus):
            store, corpus_name = corpus.store, "a prepared corpus"
        else:
            store, corpus_name = plan.store(prefer=space.corpus), Path(corpus).name
        fits = fit_and_select(
            method,
            space.trained,
            store,
            trainer,
            reserved=list_reserved_words(space.heldout, space.language),
            seed=seed,
            workers=plan.workers,
            # The user wants this corpus's words.
            prefer_store=space.corpus not in store.fingerprints,
            start=start,
        )
    fits[method.name] = fits[method.name]._replace(origin=f"a fit on {corpus_name}")
    for name, fitted in fits.items():
        space = space.with_fit(name, fitted)
    return space


def _plan_short_fit(space: VectorSpace, name: str) -> tuple[FewShotMethod, Fit | None]:
    """Make the method with the settings for a short fit, and find any ready fit to start from."""
    method = make_method(name)
    if not isinstance(method, DependencyALaCarte):
        return method, None
    ready = (space.fits[held] for held in (name, name + EARLIER) if is_ready(space, held))
    start = next(ready, None)
    settings = merge_settings(start.settings if start else method.settings, SHORT_FIT)
    settings = merge_settings(settings, FURTHER_FIT) if start else settings
    return type(method)(name=method.name, **settings), start
