"""A made-up parsed corpus, for machines that have no real one.

Word frequencies follow Zipf's law and a few labels dominate, so updates collide as in real text.
Each word belongs to one of CLASSES classes, and a dependent's class follows from its head's and
the label. A good space therefore has neighbours of the same class. The word with the number i is
spelled w{i}, and its class is i % CLASSES.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from fsldep.core.sentence import TOKEN, Sentences
from fsldep.corpus.store import Store, Writer
from fsldep.space import VectorSpace, unit

FINGERPRINT = "synthetic"
CLASSES = 200
_LABELS = 44
_SENTENCE_TOKENS = 25
_PART_SENTENCES = 40_000  # made at once
_FARTHEST_HEAD = 3  # tokens before its dependent
_REGULAR_SHARE = 0.5  # of the dependents have the class that the rule gives; the rest a random one
_PROBES = 2000  # about so many words have their neighbours checked


def make_synthetic_store(folder: Path, tokens: int, words: int) -> Store:
    """Write a store of so many tokens, with about so many different words."""
    writer = Writer(folder)
    for part in _generate_parts(tokens // _SENTENCE_TOKENS, max(1, words // CLASSES)):
        writer.add(part)
    return writer.finish(fingerprint=FINGERPRINT, parser="", language="xx", stop_words=[])


def measure_purity(space: VectorSpace) -> float:
    """Measure the share of a word's ten nearest neighbours that are in its class, on average."""
    classes = np.array([int(word[1:]) % CLASSES for word in space.words])
    vectors = unit(space.vectors)
    probes = np.arange(0, len(classes), len(classes) // _PROBES + 1)
    nearest = np.argsort(-vectors[probes] @ vectors.T)[:, 1:11]  # the first is the word itself
    return float((classes[nearest] == classes[probes, None]).mean())


def _generate_parts(sentences: int, words_per_class: int) -> Iterator[Sentences]:
    """Generate parsed sentences of one length, in parts that fit in memory."""
    random = np.random.default_rng(0)
    words = [f"w{i}" for i in range(CLASSES * words_per_class)]
    labels = [f"label{i}" for i in range(_LABELS)]
    class_for = np.array([random.permutation(CLASSES) for _ in labels])  # by label and head's class

    def draw_zipf(choices: int, shape: tuple[int, ...]) -> np.ndarray:
        weights = 1 / np.arange(1, choices + 1)
        return random.choice(choices, shape, p=weights / weights.sum())

    for start in range(0, sentences, _PART_SENTENCES):
        shape = (min(_PART_SENTENCES, sentences - start), _SENTENCE_TOKENS)
        tokens = np.zeros(shape, TOKEN)
        classes = draw_zipf(CLASSES, shape)
        tokens["label"] = draw_zipf(_LABELS, shape)
        for i in range(1, _SENTENCE_TOKENS):  # token 0 is the root, and a head is an offset back
            tokens["head"][:, i] = -random.integers(1, min(i, _FARTHEST_HEAD) + 1, len(tokens))
            head_classes = classes[np.arange(len(tokens)), i + tokens["head"][:, i]]
            regular = random.random(len(tokens)) < _REGULAR_SHARE
            classes[regular, i] = class_for[tokens["label"][:, i], head_classes][regular]
        tokens["word"] = classes + CLASSES * draw_zipf(words_per_class, shape)
        starts = np.arange(0, tokens.size + 1, _SENTENCE_TOKENS)
        yield Sentences(tokens.ravel(), starts, words, labels)
