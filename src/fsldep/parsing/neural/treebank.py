"""What a parser is trained from: a treebank of tagged parses, and a schedule."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import ConfigDict

from fsldep.core.sentence import Sentences
from fsldep.core.settings import Count, Fraction, NonNegative, Positive

Tag = tuple[str, str]  # CoNLL-U's UPOS and XPOS
NO_TAG = ("_", "_")
ROOT = "root"  # the label of a sentence's root


@dataclass(frozen=True, kw_only=True)
class ParserSchedule:
    """How the tagger or the parser is trained.

    In a config, these settings stand at tagger.fit and parser.fit. The defaults are the parser's.
    """

    __pydantic_config__ = ConfigDict(extra="forbid")

    epochs: Count = 10
    batch_size: Count = 1024
    rate: Positive = 2e-3  # Adam's peak learning rate, from which it falls to 0
    l2: NonNegative = 1e-6
    dropout: Fraction = 0.3
    word_dropout: NonNegative = 2  # d: a word seen n times is hidden with probability d / (d + n)


@dataclass(frozen=True)
class Treebank:
    """Parses whose tokens have part-of-speech tags."""

    sentences: Sentences
    tags: np.ndarray  # for each token, an index into `tag_names`
    tag_names: list[Tag]


def renumber(ids: np.ndarray, names: Sequence[Hashable], others: Sequence[Hashable]) -> np.ndarray:
    """Turn indices into `names` into indices into `others`, with -1 for a name that those lack."""
    places = {name: place for place, name in enumerate(others)}
    return np.array([places.get(name, -1) for name in names], np.int32)[ids]


def find_tag_ids(tags: list[Tag], known: list[Tag]) -> np.ndarray:
    """Look up each tag's index among the known ones, of which the commonest comes first.

    An unknown tag counts as the commonest with its XPOS, or else with its UPOS. Failing both, it
    gets `len(known)`, which stands for no tag.
    """
    ids: dict[Tag, int] = {}
    for index, (universal, specific) in reversed([*enumerate(known)]):
        ids["_", specific] = ids[universal, "_"] = index
    ids |= {tag: index for index, tag in enumerate(known)}
    ids.pop(NO_TAG, None)

    def find_id(universal: str, specific: str) -> int:
        for key in ((universal, specific), ("_", specific), (universal, "_")):
            if key in ids:
                return ids[key]
        return len(known)

    return np.array([find_id(*tag) for tag in tags], np.int64)


def compare_parses(found: Sentences, gold: Sentences) -> dict[str, np.ndarray]:
    """Mark the tokens that have the right head ("uas"), and the right label too ("las")."""
    heads = found.tokens["head"] == gold.tokens["head"]
    labels = renumber(found.tokens["label"], found.labels, gold.labels) == gold.tokens["label"]
    return {"uas": heads, "las": heads & labels}
