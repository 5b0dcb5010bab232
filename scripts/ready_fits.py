"""Make the fits that come with fsldep, for the vectors of any spaCy pipeline.

    python scripts/ready_fits.py en_core_web_md --temperature 0.1 --steps 2400 --no-spelling
    python scripts/ready_fits.py en_core_web_lg --temperature 0.1 --steps 2400
    python scripts/ready_fits.py de_core_news_lg NOVELS

It fits dep_alacarte, then a speller on top of that, and calibrates the confidence of both. The
pipeline parses the corpus, which is wiki38m if none is given. For English, the benchmarks' targets
are reserved, so their files must be at hand.
"""

import argparse
import logging
from dataclasses import replace

import numpy as np
from calibrate import fit_afresh, hold_out_words, try_fit
from lightning import Trainer

import fsldep
from fsldep.corpus.store import Store
from fsldep.evaluation.suite import list_reserved_words
from fsldep.fewshot.fitting.fit import fit
from fsldep.fewshot.learned import DependencyALaCarte, LearnedMethod, SpellingALaCarte
from fsldep.space import Fit, FitFolder, ready

SCHEDULE = {"epochs": 2, "count_power": 0.3, "word_dropout": 0.05, "pool_words": 8000}
SPELLER_SCHEDULE = SCHEDULE | {"min_steps": 3200, "renaming": 0.3}


def prepare_corpus(model: str, corpus: str | None) -> Store:
    if corpus is None:
        return fsldep.prepare(overrides=["data=wiki38m"]).store
    return fsldep.prepare(corpus, overrides=[f"data.parser={model}"]).store


def make_fit(method: LearnedMethod, space: fsldep.Space, store: Store, start: Fit | None) -> Fit:
    """Fit a method, halve its weights' precision, and calibrate what is left."""
    heldout = hold_out_words(space, store)
    trainer = Trainer(devices=1, logger=False, enable_checkpointing=False)
    reserved = list_reserved_words(heldout, space.language)
    fitted = fit(
        method,
        replace(space, heldout=heldout),
        store,
        trainer,
        reserved=reserved,
        seed=0,
        start=start,
    )
    halved = {
        name: array.astype(np.float16) if array.dtype == np.float32 else array
        for name, array in fitted.weights.items()
    }
    fitted = fitted._replace(weights=halved, origin=ready.ORIGIN)
    calibration = fit_afresh([try_fit(space.with_fit(method.name, fitted), store, method.name)])
    return fitted._replace(calibration=calibration, space=ready.fingerprint_first_rows(space))


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("model")
    options.add_argument("corpus", nargs="?")
    options.add_argument("--no-spelling", action="store_true", help="for a pruned table")
    options.add_argument(
        "--only-spelling", action="store_true", help="keep the present context fit"
    )
    options.add_argument("--temperature", type=float, default=0.05, help="of the context fit")
    options.add_argument("--steps", type=int, default=4800, help="the least that it takes")
    arguments = options.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    model, fits = arguments.model, FitFolder(ready.FOLDER)
    space, store = fsldep.load(f"spacy:{model}"), prepare_corpus(model, arguments.corpus)
    if not arguments.only_spelling:
        schedule = SCHEDULE | {"min_steps": arguments.steps}
        context = DependencyALaCarte(temperature=arguments.temperature, fit=schedule)
        fits.save(model, make_fit(context, space, store, None))
    if not arguments.no_spelling:
        spelling = SpellingALaCarte(temperature=0.05, closeness=0.5, anchor=0, fit=SPELLER_SCHEDULE)
        fits.save(f"{model}_spelling", make_fit(spelling, space, store, fits[model]))


if __name__ == "__main__":
    main()
