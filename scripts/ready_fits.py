"""Make the fits that come with fsldep. Run scripts/calibrate.py afterwards.

    python scripts/ready_fits.py [MODEL ...]

It needs wiki38m, the benchmarks (whose targets it reserves) and the spaCy models. Each model takes
about ten minutes on two cores.
"""

import logging
import sys
from dataclasses import replace

import numpy as np
from lightning import Trainer

import fsldep
from fsldep.core.text import is_alphabetic
from fsldep.corpus.training import hold_out
from fsldep.evaluation.suite import list_reserved_words
from fsldep.fewshot.fitting.fit import fit
from fsldep.fewshot.learned import DependencyALaCarte
from fsldep.space import FitFolder, ready

SCHEDULE = {"epochs": 2, "count_power": 0.3, "word_dropout": 0.05, "pool_words": 8000}
STEPS = 2400  # so that the small vocabulary of en_core_web_md gets as many


def main(models: list[str]) -> None:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    store = fsldep.prepare(overrides=["data=wiki38m"]).store
    for model in models:
        space = fsldep.load(f"spacy:{model}")
        counted = space.vocabulary.with_counts(store.words, store.counts)
        heldout, _ = hold_out(store, counted, counted.ids(store.words), 800, is_alphabetic)
        space = replace(space, heldout=heldout)
        method = DependencyALaCarte(temperature=0.1, fit=SCHEDULE | {"min_steps": STEPS})
        trainer = Trainer(devices=1, logger=False, enable_checkpointing=False)
        fitted = fit(
            method, space, store, trainer, reserved=list_reserved_words(heldout, "en"), seed=0
        )
        halved = {name: array.astype(np.float16) for name, array in fitted.weights.items()}
        fitted = fitted._replace(
            weights=halved, origin=ready.ORIGIN, space=ready.fingerprint_first_rows(space)
        )
        FitFolder(ready.FOLDER).save(model, fitted)


if __name__ == "__main__":
    main(sys.argv[1:] or ["en_core_web_md", "en_core_web_lg"])
