"""Fit a method to a space in one step, and say what that gained."""

from pathlib import Path
from typing import Any

from lightning import Trainer

from fsldep.api.runs import composed
from fsldep.api.space import Space
from fsldep.core.settings import merged, shipped
from fsldep.corpus.heldout import Heldout
from fsldep.corpus.training import TrainingCorpus
from fsldep.errors import FsldepError
from fsldep.evaluation.suite import reserved_words
from fsldep.fewshot import FewShotMethod
from fsldep.fewshot.fitting.fit import fit
from fsldep.fewshot.learned import DependencyALaCarte, LearnedMethod
from fsldep.fewshot.registry import EARLIER, new_method
from fsldep.runtime.corpus import CorpusPlan
from fsldep.runtime.devices import first_device
from fsldep.runtime.loggers import quieten_lightning, run_log
from fsldep.runtime.selection import fit_and_select
from fsldep.runtime.settings import DataSettings
from fsldep.runtime.trainer import fitting_trainer
from fsldep.space import Fitted, VectorSpace
from fsldep.space.ready import is_ready


def fit_method(
    space: Space,
    corpus: Any,
    chosen: str | FewShotMethod,
    trainer: Trainer | None,
    seed: int,
    reading: dict[str, str],
) -> Space:
    """See `Space.fit`."""
    method, start = _recipe(space, chosen) if isinstance(chosen, str) else (chosen, None)
    if not isinstance(method, LearnedMethod):
        raise FsldepError(f"{method.name} is not a learned method, so it needs no fitting.")
    quieten_lightning()
    with composed("train", [], None) as config, run_log(None):
        if trainer is None:
            method.to(first_device(config.trainer))  # which refuses a GPU that cannot be used
            trainer = fitting_trainer(config, Path(), [])
        method.prepare()
        if isinstance(corpus, TrainingCorpus):
            store, name = corpus.store, "a prepared corpus"
        else:
            own = {"path": str(corpus), "parser": space.parser, "language": space.language}
            settings = DataSettings.of(config, "data").model_copy(update=own | reading)
            store, name = CorpusPlan(settings).store(), Path(corpus).name
        trained: VectorSpace = space.trained

        def run_fit(reserved: set[str], heldout: Heldout) -> Fitted:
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
        space = space.holding(method_name, fitted)
    return space


def _recipe(space: VectorSpace, name: str) -> tuple[FewShotMethod, Fitted | None]:
    """The method with the settings of conf/fit.yaml, and any fit that it goes on from."""
    method, recipe = new_method(name), shipped("fit")
    if not isinstance(method, DependencyALaCarte):
        return method, None
    ready = (space.fitted[held] for held in (name, name + EARLIER) if is_ready(space, held))
    start = next(ready, None)
    settings = merged(start.settings if start else method.settings, recipe["afresh"])
    settings = merged(settings, recipe["onward"]) if start else settings
    return type(method)(**settings | {"name": method.name}), start
