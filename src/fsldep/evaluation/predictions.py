"""What a method predicted for each of a benchmark's items, as the rows of a table."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from fsldep.core.sentence import Sentence
from fsldep.core.vocabulary import UNKNOWN
from fsldep.errors import FsldepError
from fsldep.evaluation.statistics import Scores, find_nearest_rows
from fsldep.fewshot import Contexts, FewShotMethod
from fsldep.space import VectorSpace

FOLDER = "predictions"  # in a run's folder
SENTENCE_BREAK = " @@ "  # between an item's sentences, as in Chimera's files
_NEAREST = 5  # words in a row

Row = dict[str, object]


class Predictions(NamedTuple):
    """Some inferred vectors, with the sentences that they came from and the outcomes they gave.

    Each column of `outcomes` has a value for each item, such as its `word` and its `rank`. Where
    one vector serves several items, `vector_of` has each item's index in `vectors`.
    """

    contexts: Contexts
    episodes: Sequence[Sequence[int] | np.ndarray]  # for each vector, its sentences in `contexts`
    vectors: np.ndarray
    outcomes: Mapping[str, object]
    vector_of: np.ndarray | None = None

    def list_rows(self, space: VectorSpace, method: FewShotMethod) -> Iterator[Row]:
        """Give a row for each item: its outcomes, its vector's nearest words and its sentences."""
        nearest = find_nearest_rows(self.vectors, method.table(space), _NEAREST, method.device)
        described = []
        for vector, rows, sentences in zip(self.vectors, nearest, self.episodes, strict=True):
            words = [space.words[row] for row in rows] if vector.any() else []
            about = _describe_episode(space, self.contexts, sentences)
            described.append({"nearest": ", ".join(words)} | about)
        vector_of = range(len(described)) if self.vector_of is None else self.vector_of
        columns = [np.asarray(column).tolist() for column in self.outcomes.values()]
        for vector, *outcomes in zip(vector_of, *columns, strict=True):
            yield dict(zip(self.outcomes, outcomes, strict=True)) | described[vector]


class DetailedScores(dict[str, float]):
    """A method's scores on a benchmark, with the predictions that they sum up."""

    def __init__(self, scores: Scores, predictions: Sequence[Predictions]) -> None:
        super().__init__(scores)
        self.predictions = predictions


def _describe_episode(
    space: VectorSpace, contexts: Contexts, sentences: Sequence[int] | np.ndarray
) -> Row:
    """Give the columns about a word and its sentences. Only a single sentence gets its parse."""
    parts = [contexts.part(index, index + 1) for index in sentences]
    parses = [part.parses()[0] for part in parts]
    target = contexts.targets[sentences[0]] if parts else UNKNOWN
    row: Row = {
        "frequency": None if target == UNKNOWN else int(space.vocabulary.counts[target]),
        "size": len(parts),
        "length": sum(int(part.counted.sum()) for part in parts),
        "relation": None,
        "sentences": SENTENCE_BREAK.join(_join_tokens(parse.words) for parse in parses),
        "parse": None,
    }
    if len(parts) == 1:
        (parse,), slots = parses, np.flatnonzero(parts[0].tree_distance == 0)
        row["relation"] = parse.labels[slots[0]] if len(slots) else None
        heads = [0 if head == token else head + 1 for token, head in enumerate(parse.heads)]
        row["parse"] = _join_tokens(list(map("{}:{}".format, heads, parse.labels)))
    return row


def _join_tokens(tokens: Sequence[str]) -> str:
    """Put spaces between tokens, and underscores for any spaces within one."""
    return " ".join("_".join(token.split()) or "_" for token in tokens)


def name_benchmark(name: str) -> str:
    """Give a benchmark's name as its files have it, with _ for what does not suit a file name."""
    return re.sub(r"[^\w-]", "_", name)


def read_parse(sentence: str, parse: str) -> Sentence:
    """Rebuild a parse from a row's cells `sentences` and `parse`."""
    words, arcs = sentence.split(" "), re.findall(r"(?<!\S)(\d+):(\S*)", parse)
    if len(words) != len(arcs):
        raise FsldepError(
            f"In a run's {FOLDER}, {sentence[:40]!r}... does not go with its parse. Restore the "
            "file, or move it away to report without it."
        )
    heads = [int(head) - 1 if int(head) else token for token, (head, _) in enumerate(arcs)]
    return Sentence(words, heads, [label for _, label in arcs])
