"""Fit a method to a space in one step, and say what that gained."""

from pathlib import Path
from typing import Any, TypeVar

from lightning import Trainer

from fsldep.core.settings import check_value, merge_settings
from fsldep.corpus.heldout import Heldout
from fsldep.corpus.settings import DataSettings
from fsldep.corpus.training import TrainingCorpus
from fsldep.errors import FsldepError
from fsldep.evaluation.suite import reserved_words
from fsldep.fewshot import FewShotMethod
from fsldep.fewshot.fitting.fit import fit
from fsldep.fewshot.learned import DependencyALaCarte, LearnedMethod
from fsldep.fewshot.registry import EARLIER, make_method
from fsldep.runtime.config import compose_config
from fsldep.runtime.corpus import CorpusPlan
from fsldep.runtime.devices import first_device
from fsldep.runtime.loggers import quieten_lightning, run_log
from fsldep.runtime.selection import fit_and_select
from fsldep.runtime.trainer import fitting_trainer
from fsldep.space import Fit, VectorSpace
from fsldep.space.ready import is_ready

AnySpace = TypeVar("AnySpace", bound=VectorSpace)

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


def fit_method(
    space: AnySpace,
    corpus: Any,
    chosen: str | FewShotMethod,
    trainer: Trainer | None,
    seed: int,
    reading: dict[str, str],
) -> AnySpace:
    """See `Space.fit`."""
    method, start = _recipe(space, chosen) if isinstance(chosen, str) else (chosen, None)
    if not isinstance(method, LearnedMethod):
        raise FsldepError(f"{method.name} is not a learned method, so it needs no fitting.")
    quieten_lightning()
    with compose_config("train", [], None) as config, run_log(None):
        if trainer is None:
            method.to(first_device(config.trainer))  # which refuses a GPU that cannot be used
            trainer = fitting_trainer(config, Path(), [])
        method.prepare()
        if isinstance(corpus, TrainingCorpus):
            store, name = corpus.store, "a prepared corpus"
        else:
            own = {"path": str(corpus), "parser": space.parser, "language": space.language}
            settings = check_value("data", own | reading, DataSettings)
            store, name = CorpusPlan(settings).store(), Path(corpus).name
        trained: VectorSpace = space.trained

        def run_fit(reserved: set[str], heldout: Heldout) -> Fit:
            fitted = fit(
                method,
                trained,
                store,
                trainer,
                reserved=reserved,
                seed=seed,
                unseen=heldout.sentences,
                start=start,
            )
            return fitted._replace(origin=f"a fit on {name}")

        fits = fit_and_select(
            method,
            trained,
            run_fit,
            reserved=reserved_words(space.heldout, space.language),
            store=store,
            prefer_store=store.fingerprint != space.corpus,  # the user wants this corpus's words
            start=start,
        )
    for method_name, fitted in fits.items():
        space = space.with_fit(method_name, fitted)
    return space


def _recipe(space: VectorSpace, name: str) -> tuple[FewShotMethod, Fit | None]:
    """The method with the settings for a short fit, and any fit that it goes on from."""
    method = make_method(name)
    if not isinstance(method, DependencyALaCarte):
        return method, None
    ready = (space.fits[held] for held in (name, name + EARLIER) if is_ready(space, held))
    start = next(ready, None)
    settings = merge_settings(start.settings if start else method.settings, SHORT_FIT)
    settings = merge_settings(settings, FURTHER_FIT) if start else settings
    return type(method)(name=method.name, **settings), start
