"""Put groups of a word's uses into words: their nearest words, and their most typical sentences."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fsldep.analysis.study import Study
from fsldep.analysis.texts import Concordance
from fsldep.core.text import find_sentence
from fsldep.space import unit
from fsldep.uses.inflections import drop_part_of_speech

_WORDS = 10  # in each list that describes a group
_CANDIDATES = 60  # a group's nearest words, among which the separating ones are sought
_SEARCHED = 4 * _CANDIDATES  # since stop words and other letter cases are dropped from those
_SENTENCES = 3  # that are quoted for a group
_QUOTABLE = 100 * _SENTENCES  # its most typical uses, among which different texts are sought
_OWN_WEIGHT = 0.25  # in a typical use, of being like its group, beside being unlike the others
_REACH = 1000  # characters that are quoted on each side of a word, at most


def describe_groups(
    study: Study,
    uses: Concordance,
    vectors: np.ndarray,
    groups: Mapping[str, np.ndarray],
    weights: np.ndarray,
    own_weight: float = _OWN_WEIGHT,
) -> list[dict[str, Any]]:
    """Describe two or more groups of a word's uses, which `groups` marks. Each gets:

    - `nearest`: the words nearest to its mean;
    - `separating`: of all groups' near words, those that are much nearer to it than to the rest;
    - `typical`: its uses that are most like it, and least like the rest. The former counts
      for more with a higher `own_weight`;
    - `quotations`: the same uses, with their rows and covariates.
    """
    space = study.space
    members = np.array([*groups.values()], np.float32) * weights.astype(np.float32)
    word = drop_part_of_speech(uses.word)
    sums = members @ vectors
    means = unit(sums)  # (groups, dim)
    rests = unit(sums.sum(0) - sums)  # for each group, the mean of all the others
    searches = space.search_nearest(means, [word] * len(means), _SEARCHED)
    near = []
    for mean, search in zip(means, searches, strict=True):
        neighbours = space.find_distinct_neighbours(mean, word, _CANDIDATES, found=search)
        near.append([other for other, _ in neighbours])
    candidates = [*{other.lower(): other for own in near for other in own}.values()]
    # How much nearer each candidate is to each group than to the rest: (candidates, groups).
    advantages = unit(space.vectors[space.vocabulary.ids(candidates)]) @ (means - rests).T
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    likeness = vectors @ (own_weight * means + means - rests).T / lengths[:, None].clip(1e-30)
    found = []
    for at, (name, own) in enumerate(groups.items()):
        best = np.flatnonzero(own)[np.argsort(-likeness[own, at], kind="stable")]
        separating = np.argsort(-advantages[:, at], kind="stable")[:_WORDS]
        quotations = _quote_uses(study, uses, best)
        found.append(
            {
                "group": name,
                "uses": int(own.sum()),
                "nearest": near[at][:_WORDS],
                "separating": [candidates[row] for row in separating if advantages[row, at] > 0],
                "typical": [each["text"] for each in quotations],
                "quotations": quotations,
            }
        )
    return found


def _quote_uses(study: Study, uses: Concordance, order: np.ndarray) -> list[dict[str, Any]]:
    """Quote the first few uses in this order that are from different texts.

    Each has its sentence as `text`, its `row` counting from 1, and that row's `covariates`.
    """
    quotations: dict[str, dict[str, Any]] = {}
    for row, start, end in uses.places[order[:_QUOTABLE]].tolist():
        text = study.texts.texts[row]
        if text not in quotations and len(quotations) < _SENTENCES:
            quotations[text] = {
                "text": _quote_sentence(text, start, end),
                "row": row + 1,
                "covariates": study.list_covariates(row),
            }
    return [*quotations.values()]


def _quote_sentence(text: str, start: int, end: int) -> str:
    """Give a use's sentence with the word in brackets, or the whole text if there is no word.

    Dots stand for what is cut from a very long one.
    """
    if start == end:
        shown = text[: 2 * _REACH] + " ..." if len(text) > 2 * _REACH else text
        return " ".join(shown.split())
    first, last = find_sentence(text, start, end, _REACH)
    shown = f"{text[first:start]}[{text[start:end]}]{text[end:last]}"
    if 0 < first == start - _REACH:
        shown = f"... {shown}"
    if len(text) > last == end + _REACH:
        shown = f"{shown} ..."
    return " ".join(shown.split())
