"""Definitional Nonce (Herbelot and Baroni 2017): find a known word from its definition."""

from pathlib import Path

import numpy as np

from fsldep.corpus.parser import Parser
from fsldep.evaluation.base import Scores, bad_line, fill_slots, lines
from fsldep.evaluation.parses import parse_cached
from fsldep.evaluation.statistics import gold_ranks, rank_scores
from fsldep.fewshot import Contexts, FewShotMethod, episodes
from fsldep.space import Space
from fsldep.vocabulary import UNKNOWN, Vocabulary


def read_definitions(path: Path) -> list[tuple[str, str]]:
    """(word, sentence), with the word back in its slots."""
    definitions = []
    for number, line in lines(path):
        if not line.startswith("#"):
            word, _, sentence = line.partition("\t")
            if not sentence:
                raise bad_line(path, number, "a word, a tab and a sentence")
            definitions.append((word.strip(), " ".join(fill_slots(sentence, word))))
    return definitions


class DefinitionalNonce:
    def __init__(self, folder: Path, vocabulary: Vocabulary, parser: Parser, *, dev: bool) -> None:
        split = "train" if dev else "test"
        definitions = read_definitions(folder / f"n2v.definitional.dataset.{split}.txt")
        parses = parse_cached(f"dn-{split}", [sentence for _, sentence in definitions], parser)
        self.contexts = Contexts.build(parses, [word for word, _ in definitions], vocabulary)
        self.covered = np.flatnonzero(self.contexts.targets != UNKNOWN)
        self.coverage = {"dn": len(self.covered) / max(1, len(definitions))}

    def score(self, space: Space, method: FewShotMethod) -> Scores:
        if not len(self.covered):
            return {}
        vectors = method(space, self.contexts, episodes(self.covered[:, None], len(self.contexts)))
        gold = self.contexts.targets[self.covered]
        return rank_scores("dn", gold_ranks(vectors, gold, method.table(space)))
