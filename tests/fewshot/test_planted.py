"""Whether the learned methods learn, on a corpus in which the answer is planted.

A word of kind k has the vector e[4 + k], and its clue has e[k]. So no sum of clues is near the
answer: only a fitted network can get there. Each sentence also has a clue of a random kind, which
nothing but its arc tells from the true one. A word's suffix gives its kind too.
"""

import random

import numpy as np
import pytest
from conftest import LEARNED, config, corpus_of, space_of
from lightning import Trainer

import fsldep
from fsldep.core.sentence import Sentence
from fsldep.runtime.config import build

pytestmark = pytest.mark.slow

CLUES, SUFFIXES = ["north", "south", "east", "west"], ["ology", "ishly", "ated", "ness"]
UNFITTED = {"alacarte": "ridge=1e30"}


def words(rng, count):
    """Each with its kind."""
    stems = ("".join(rng.choices("bcdfgkmpqvwxz", k=5)) for _ in range(count))
    return {stem + SUFFIXES[i % 4]: i % 4 for i, stem in enumerate(stems)}


def use(rng, word, kind):
    arcs = rng.sample([(CLUES[kind], "dobj"), (rng.choice(CLUES), "advmod")], 2)
    return Sentence([word, *(clue for clue, _ in arcs)], [0] * 3, ["root", *(x for _, x in arcs)])


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    rng = random.Random(0)
    known = words(rng, 64)
    sentences = [use(rng, word, kind) for word, kind in known.items() for _ in range(32)]
    corpus = corpus_of(tmp_path_factory.mktemp("planted"), sentences)
    vectors = dict(zip(CLUES, np.eye(8), strict=False))
    noise = np.random.default_rng(0).normal(0, 0.02, (len(known), 8))
    vectors |= {word: np.eye(8)[4 + k] + noise[i] for i, (word, k) in enumerate(known.items())}
    space = fsldep.Space.of(space_of(vectors, stop_words=CLUES, labels=corpus.store.labels))

    def fit(name, *changes):
        changes = [
            "fit.epochs=100",
            "fit.sentences=4",
            "fit.rate=0.01",
            "fit.arc_noise=0",
            *changes,
        ]
        settings = config(f"fewshot={name}", *(f"fewshot.{name}.{each}" for each in changes))
        return space.fit(corpus, build(settings.fewshot[name]), trainer=Trainer(barebones=True))

    return fit


def accuracy(space, sentences, *, spelled=False):
    """The share of new words that are nearer to their own kind than to the others."""
    rng = random.Random(1)
    new = [(word if spelled else "q", kind) for word, kind in words(rng, 100).items()]
    given = [(w, [use(rng, w, k) for _ in range(sentences)]) for w, k in new]
    (method,) = space.fits  # which is not the default if it is unfitted
    results = space.infer_many(given, method)
    return np.mean([r.vector[4:].argmax() == k for r, (_, k) in zip(results, new, strict=True)])


@pytest.mark.parametrize("name", LEARNED)
def test_a_fitted_method_finds_what_it_can_read_and_an_unfitted_one_does_not(fit, name):
    fitted, unfitted = fit(name), fit(name, "fit.epochs=1", UNFITTED.get(name, "fit.rate=1e-30"))
    assert accuracy(unfitted, 8) < 0.5
    assert accuracy(fitted, 8) > 0.9
    # From one sentence, the best that can be done without the arcs is 5/8.
    if name in ("dep_alacarte", "dep_alacarte_spelling"):
        assert accuracy(fitted, 1) > 0.95
    else:
        assert 0.45 < accuracy(fitted, 1) < 0.8
    if name in ("form_context", "dep_alacarte_spelling"):
        assert accuracy(fitted, 0, spelled=True) > 0.9
