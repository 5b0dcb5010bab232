"""Why a vector came out as it did, for any method: hide each word in turn, and see it move."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np

from fsldep.core.files import atomic, check_apart, check_new
from fsldep.core.sentence import Sentence, Sentences
from fsldep.fewshot import Contexts, FewShotMethod
from fsldep.report import svg, terminal
from fsldep.report.figure import Figure
from fsldep.space import VectorSpace, unit
from fsldep.space.formats.load import list_space_inputs

REACH = 40  # tokens on each side of the word that are measured and drawn


@dataclass(frozen=True)
class Explanation:
    word: str
    method: str
    figures: list[Figure]
    inputs: Sequence[Path] = ()  # the space's files, which `save` never replaces

    @property
    def contributions(self) -> list[list[tuple[str, float]]]:
        """Each sentence's words with their shares, which add up to 1 over all sentences."""
        return [list(zip(each.words, each.shares, strict=True)) for each in self.figures]

    @property
    def _title(self) -> str:
        return f"Each word's share in the vector of {self.word}, by {self.method}"

    def svg(self) -> str:
        return svg.draw(self._title, self.figures)

    def save(self, path: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write a standalone picture to a file.

        Args:
            path: It ends in .html or .svg.
            overwrite: Whether an existing file may be replaced.
        """
        path = Path(path).expanduser()
        check_apart([path], self.inputs)
        check_new(path, (".html", ".svg"), overwrite=overwrite)
        text = self.svg() if path.suffix.lower() == ".svg" else svg.page(self._title, self.svg())
        with atomic(path) as scratch:
            scratch.write_text(text, encoding="utf-8")

    def __repr__(self) -> str:
        return terminal.draw(self._title, self.figures)

    def _repr_html_(self) -> str:
        return svg.scrolling(self.svg())


def explain(
    word: str, parses: Sequence[Sentence], space: VectorSpace, method: FewShotMethod
) -> Explanation:
    def contexts_of(sentences: Sequence[Sentence]) -> Contexts:
        return Contexts.build(Sentences.pack(sentences), [word] * len(sentences), space.vocabulary)

    codes = method.encode(space, contexts_of(parses))
    total = codes.sum(0)
    (vector,) = unit(method.decode(total[None], [word]))
    measured = []
    for parse, code in zip(parses, codes, strict=True):
        slots = np.flatnonzero(contexts_of([parse]).text_distance == 0).tolist()
        shown = range(max(0, slots[0] - REACH), min(len(parse.words), slots[0] + REACH + 1))
        copies = contexts_of([parse] * len(shown))
        left_out = np.arange(len(shown)) * len(parse.words) + np.array(shown)
        used = copies.counted[left_out] & (copies.text_distance[left_out] != 0)
        sums = total - code + method.encode(space, copies.without(left_out))
        moves = np.linalg.norm(unit(method.decode(sums, [word] * len(sums))) - vector, axis=1)
        measured.append((parse, shown, slots, np.where(used & (moves > 1e-5), moves, 0)))
    all_moves = sum(moves.sum() for *_, moves in measured) or 1
    figures = [Figure.of(*each[:3], (each[3] / all_moves).tolist()) for each in measured]
    return Explanation(word, method.name, figures, list_space_inputs(space))
