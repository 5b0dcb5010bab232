"""Say what the difference between groups of uses is, in words and in sentences."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fsldep.analysis.study import Study
from fsldep.analysis.texts import Concordance
from fsldep.core.text import find_sentence
from fsldep.space import unit
from fsldep.uses.inflections import drop_part_of_speech

_WORDS, _CANDIDATES, _SENTENCES = 10, 60, 3
_REACH = 1000  # characters that are quoted on each side of a word, at most


def describe(
    study: Study,
    uses: Concordance,
    vectors: np.ndarray,
    groups: Mapping[str, np.ndarray],
    weights: np.ndarray,
) -> list[dict[str, Any]]:
    """For each of two or more groups, which mark their uses:

    - `nearest`: the words nearest to its mean;
    - `separating`: of all groups' near words, those that are most nearer to it than to the rest;
    - `typical`: its uses that are most like it, and least like the rest;
    - `quotations`: the same uses, with their rows and covariates.
    """
    space = study.space
    members = np.array([*groups.values()], np.float32) * weights.astype(np.float32)
    sums, word = members @ vectors, drop_part_of_speech(uses.word)
    means, rests = unit(sums), unit(sums.sum(0) - sums)
    searches = space.search_nearest(means, [word] * len(means), 4 * _CANDIDATES)
    near = [
        [
            other
            for other, _ in space.find_distinct_neighbours(mean, word, _CANDIDATES, found=search)
        ]
        for mean, search in zip(means, searches, strict=True)
    ]
    candidates = [*{other.lower(): other for own in near for other in own}.values()]
    leads = unit(space.vectors[space.vocabulary.ids(candidates)]) @ (means - rests).T
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    likeness = vectors @ (means / 4 + means - rests).T / lengths[:, None].clip(1e-30)
    found = []
    for at, (name, own) in enumerate(groups.items()):
        best = np.flatnonzero(own)[np.argsort(-likeness[own, at], kind="stable")]
        separating = np.argsort(-leads[:, at], kind="stable")[:_WORDS]
        quotations = quote(study, uses, best)
        found.append(
            {
                "group": name,
                "uses": int(own.sum()),
                "nearest": near[at][:_WORDS],
                "separating": [candidates[row] for row in separating if leads[row, at] > 0],
                "typical": [each["text"] for each in quotations],
                "quotations": quotations,
            }
        )
    return found


def quote(study: Study, uses: Concordance, order: np.ndarray) -> list[dict[str, Any]]:
    """The first few of these uses that are from different texts. Each has its sentence as `text`,
    its `row` counting from 1, and that row's `covariates`."""
    quotations: dict[str, dict[str, Any]] = {}
    for row, start, end in uses.places[order[: 100 * _SENTENCES]].tolist():
        if (text := study.texts.texts[row]) not in quotations and len(quotations) < _SENTENCES:
            quotations[text] = {
                "text": _sentence(text, start, end),
                "row": row + 1,
                "covariates": study.covariates_of(row),
            }
    return [*quotations.values()]


def _sentence(text: str, start: int, end: int) -> str:
    """A use's sentence with the word in brackets, or with no word the whole text. Dots stand for
    what is cut from a very long one."""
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
