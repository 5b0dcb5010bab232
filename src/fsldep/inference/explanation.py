"""Measure why a vector came out as it did: hide each word in turn, and see how far it moves.

This needs only `encode` and `decode`, so it works for every method.
"""

from collections.abc import Sequence

import numpy as np

from fsldep.core.sentence import Sentence, Sentences
from fsldep.fewshot import Contexts, FewShotMethod
from fsldep.report.explanation import Explanation, lay_out_parse
from fsldep.space import VectorSpace, unit
from fsldep.space.formats.load import list_space_inputs

REACH = 40  # tokens on each side of the word that are measured and drawn
_ROUNDING_ERROR = 1e-5  # a smaller move counts as none


def explain(
    word: str, parses: Sequence[Sentence], space: VectorSpace, method: FewShotMethod
) -> Explanation:
    """Give each token near the word its share of all the moves of the word's vector."""

    def build_contexts(sentences: Sequence[Sentence]) -> Contexts:
        return Contexts.build(Sentences.pack(sentences), [word] * len(sentences), space.vocabulary)

    codes = method.encode(space, build_contexts(parses))
    total = codes.sum(0)
    (vector,) = unit(method.decode(total[None], [word]))
    measured = []
    for parse, code in zip(parses, codes, strict=True):
        slots = np.flatnonzero(build_contexts([parse]).text_distance == 0).tolist()
        shown = range(max(0, slots[0] - REACH), min(len(parse.words), slots[0] + REACH + 1))
        # There is a copy of the sentence for each shown token, in which that token is left out.
        copies = build_contexts([parse] * len(shown))
        left_out = np.arange(len(shown)) * len(parse.words) + np.array(shown)
        used = copies.counted[left_out] & (copies.text_distance[left_out] != 0)
        sums = total - code + method.encode(space, copies.without(left_out))
        moves = np.linalg.norm(unit(method.decode(sums, [word] * len(sums))) - vector, axis=1)
        measured.append((parse, shown, slots, np.where(used & (moves > _ROUNDING_ERROR), moves, 0)))
    all_moves = sum(moves.sum() for *_, moves in measured) or 1
    drawn = [
        lay_out_parse(parse, shown, slots, (moves / all_moves).tolist())
        for parse, shown, slots, moves in measured
    ]
    title = f"Each word's share in the vector of {word}, by {method.name}"
    return Explanation(title, drawn, list_space_inputs(space))
