"""Calibrate the confidence of the ready fits, and of each kind of method that has no calibration.

    python train.py model=depmatrix data=wiki38m out=RUN
    python scripts/calibrate.py RUN NOVELS

It needs wiki38m, en_core_web_md and _lg, de_core_news_lg, and the extra `lm`. RUN is a small space
of our own, and NOVELS is the German ready fit's corpus. With those, the general calibration suits
more than spaCy's English vectors. English gets one from the three English spaces, and all other
languages one from all four. Run it after any change to the features or the trials.
"""

import sys
from dataclasses import replace

import numpy as np

import fsldep
from fsldep.core.files import write_json
from fsldep.core.sentence import Sentence
from fsldep.core.text import is_alphabetic
from fsldep.corpus.store import Store
from fsldep.corpus.training import Heldout, hold_out, sample_sentences
from fsldep.fewshot import FewShotMethod
from fsldep.fewshot.registry import find_method
from fsldep.inference.calibration import (
    MAX_SENTENCES,
    Outcomes,
    TrialMaker,
    fit_calibration,
    infer_trials,
    score_trials,
)
from fsldep.inference.confidence import Calibration, Features, name_general_calibration
from fsldep.parsing.interface import find_parser
from fsldep.space import Fit, FitFolder, ready

WORDS = 800  # of middle frequency, which a ready fit holds out, and as many rare ones
WORDS_FOR_A_MODEL = 120  # since a language model is slow


def hold_out_words(space: fsldep.Space, store: Store) -> Heldout:
    """Choose the words that a ready fit does not learn from."""
    counted = space.vocabulary.with_counts(store.words, store.counts)
    return hold_out(store, counted, counted.ids(store.words), WORDS, is_alphabetic)[0]


def choose_examples(space: fsldep.Space, store: Store, fitted: Fit) -> dict[str, list[Sentence]]:
    """Words that a ready fit did not learn from, in random order, with their sentences."""
    counted = space.vocabulary.with_counts(store.words, store.counts)
    middle = hold_out_words(space, store).words
    random, unseen = np.random.default_rng(0), counted.counts >= 4
    unseen[fitted.targets] = False
    rare = [space.words[row] for row in np.flatnonzero(unseen & (counted.counts < 10))]
    rare = random.permutation([word for word in rare if is_alphabetic(word)])[:WORDS].tolist()
    words = [word for word in middle + rare if unseen[space.row(word)]]
    examples = sample_sentences(store, space.vocabulary, words, MAX_SENTENCES)
    return {word: examples[word] for word in random.permutation([*examples]).tolist()}


def fit_afresh(parts: list[Outcomes]) -> list[float]:
    start = Calibration(*np.zeros((2, len(Features._fields))))
    outcomes = Outcomes(*map(np.concatenate, zip(*parts, strict=True)))
    return fit_calibration(outcomes, start, penalty=2).to_list()


def try_method(
    space: fsldep.Space, method: FewShotMethod, examples: dict[str, list[Sentence]]
) -> Outcomes:
    """Infer the examples' words in all kinds of trials."""
    words = [*examples][: WORDS_FOR_A_MODEL if method.language_model else None]
    maker = TrialMaker(space, {word: examples[word] for word in words}, find_parser(space.parser))
    rounds = 1 if method.language_model else max(1, 2 * WORDS // len(words))  # for few words
    trials = [trial for _ in range(rounds) for trial in maker]
    outcomes = score_trials(infer_trials(space, method, trials), trials)
    print(
        f"{space.model}, {method.name}: {outcomes.hits.mean():.0%} hits in {len(trials):,} trials"
    )
    return outcomes


def try_fit(space: fsldep.Space, store: Store, name: str) -> Outcomes:
    """Try one of a space's fits on words that it did not learn from."""
    examples = choose_examples(space, store, space.fits[name])
    return try_method(space, find_method(name, space), examples)


def update_ready_fits(space: fsldep.Space, store: Store) -> dict[str, Outcomes]:
    """Store a new calibration in each ready fit for this space, and give each method's outcomes."""
    fits, tried = FitFolder(ready.FOLDER), {}
    for file_name, fitted in fits.items():
        if fitted.space == ready.fingerprint_first_rows(space):
            name = ready.name_method(fitted)
            tried[name] = try_fit(space, store, name)
            fits.save(file_name, fitted._replace(calibration=fit_afresh([tried[name]])))
    return tried


def main(run: str, novels: str) -> None:
    wiki = fsldep.prepare(overrides=["data=wiki38m"]).store
    german = fsldep.prepare(novels, overrides=["data.parser=de_core_news_lg"]).store
    pooled: dict[str, list[Outcomes]] = {}
    for source in ["spacy:en_core_web_lg", "spacy:en_core_web_md", "spacy:de_core_news_lg", run]:
        # Fits from this user's cache would take the place of the ready ones.
        space = ready.with_ready_fits(replace(fsldep.load(source), fits={}))
        store = german if space.language == "de" else wiki
        tried = update_ready_fits(space, store)
        if source == run:
            examples, third = space.heldout.by_word(), "dm_additive"
        else:
            examples, third = (
                choose_examples(space, store, space.fits[ready.CONTEXT_NAME]),
                ready.CONTEXT_NAME,
            )
        for method in (find_method(name, space) for name in ["dep_additive", "substitutes", third]):
            # The ready context fit has just been tried on these examples.
            outcomes = tried.get(method.name) or try_method(space, method, examples)
            for english in [False, True] if space.language == "en" else [False]:
                name = name_general_calibration(method, english=english)
                pooled.setdefault(name, []).append(outcomes)
    general = {kind: fit_afresh(parts) for kind, parts in pooled.items()}
    write_json(ready.FOLDER / "confidence.json", general)


if __name__ == "__main__":
    main(*sys.argv[1:])
