"""Contextual Rare Words (Khodak et al. 2018), and its development set (Schick and Schütze 2019)."""

from pathlib import Path

import numpy as np

from fsldep.corpus.parser import Parser
from fsldep.errors import FsldepError
from fsldep.evaluation.base import Scores, lines
from fsldep.evaluation.parses import parse_cached
from fsldep.evaluation.similarity import read_pairs
from fsldep.evaluation.statistics import cosines, spearman
from fsldep.fewshot import Contexts, FewShotMethod, episodes
from fsldep.space import Space
from fsldep.vocabulary import UNKNOWN, Vocabulary


def draw_sentences(pool: int, draws: int) -> dict[int, np.ndarray]:
    """size -> (draws, size). A draw cuts a permuted pool into disjoint runs of 1, 2, 4, ..."""
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(pool), (draws, 1)), axis=1)
    sizes = [2**power for power in range((pool + 1).bit_length() - 1)]
    return {size: orders[:, size - 1 : 2 * size - 1] for size in sizes}


class ContextualRareWords:
    """A pair counts if its frequent word is known. Each rare word has a pool of `sentences`."""

    def __init__(
        self,
        folder: Path,
        vocabulary: Vocabulary,
        parser: Parser,
        *,
        sentences: int,
        draws: int,
        dev: bool,
    ) -> None:
        frequent, rare, ratings = read_pairs(folder / ("CRW-550.txt" if dev else "CRW-562.txt"))
        words, rare_of_pair = np.unique(rare, return_inverse=True)
        pools = [_pool(folder / "context" / f"{word}.txt", sentences) for word in words]
        parses = parse_cached(folder.name, [line for pool in pools for line in pool], parser)
        self.contexts = Contexts.build(parses, np.repeat(words, sentences).tolist(), vocabulary)

        rows = vocabulary.ids(frequent)
        known = rows != UNKNOWN
        self.frequent, self.rare, self.ratings = rows[known], rare_of_pair[known], ratings[known]
        self.coverage = {"crw": float(known.mean())}
        firsts = sentences * np.arange(len(words))[:, None]
        self.episodes = {
            size: [episodes(firsts + chosen, len(parses)) for chosen in runs]
            for size, runs in draw_sentences(sentences, draws).items()
        }

    def score(self, space: Space, method: FewShotMethod) -> Scores:
        if len(self.ratings) < 2:
            return {}
        codes, frequent = method.encode(space, self.contexts), method.table(space)[self.frequent]
        scores = {}
        for size, draws in self.episodes.items():
            each = [cosines(method.decode(draw @ codes)[self.rare], frequent) for draw in draws]
            scores[f"crw/{size}"] = float(spearman(np.array(each), self.ratings).mean())
        return scores


def _pool(path: Path, size: int) -> list[str]:
    sentences = [line for _, line in lines(path)]
    if len(sentences) < size:
        raise FsldepError(
            f"{path} has {len(sentences)} sentences, not {size}. "
            "Lower evaluation.crw_sentences or evaluation.crw_dev_sentences."
        )
    chosen = np.random.default_rng(0).permutation(len(sentences))[:size]
    return [sentences[index] for index in np.sort(chosen)]
