"""All the chosen benchmarks, read once and then scored as often as needed."""

import copy
import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fsldep.core.vocabulary import Vocabulary
from fsldep.corpus.download import UnavailableError
from fsldep.corpus.heldout import Heldout
from fsldep.errors import FsldepError
from fsldep.evaluation.benchmarks import (
    Benchmark,
    Chimera,
    ContextualRareWords,
    DefinitionalNonce,
    HeldoutWords,
    Split,
    WordPairs,
)
from fsldep.evaluation.benchmarks.chimera import LENGTHS
from fsldep.evaluation.benchmarks.heldout import chance_mrr
from fsldep.evaluation.bootstrap import average
from fsldep.evaluation.statistics import Scores
from fsldep.fewshot import FewShotMethod
from fsldep.fewshot.learned import LearnedMethod
from fsldep.fewshot.tensors import tf32
from fsldep.parsing.interface import FOREIGN_LABELS, Parser, measure_unknown_labels
from fsldep.space import MATRICES, VectorSpace

log = logging.getLogger(__name__)

DEV = "dev/"
# METHOD/mean is the mean of these three means, or of those that were chosen.
_HEADLINE: dict[type, list[str]] = {
    DefinitionalNonce: ["dn/mrr"],
    Chimera: [f"chimera/l{length}" for length in LENGTHS],
    ContextualRareWords: [f"crw/{size}" for size in (1, 2, 4, 8, 16)],
}


class _Task(NamedTuple):
    """One split of one benchmark."""

    prefix: str  # of its keys
    benchmark: Benchmark


class Suite:
    """Make one, `locate` its files, `load` it for a vocabulary, and then `score` spaces."""

    def __init__(
        self, benchmarks: Sequence[Benchmark], *, test: bool, dev: bool, disguise: bool
    ) -> None:
        self.benchmarks, self.disguise = benchmarks, disguise
        self.prefixes = [""] * test + [DEV] * dev
        self.tasks: list[_Task] = []
        self.coverage: Scores = {}
        self._warned_of_labels = False

    def locate(self, parser: Parser, language: str) -> None:
        self.parser, self.language, missing = parser, language, dict[str, None]()
        usable = [each for each in self.benchmarks if each.language in (None, language)]
        if skipped := [each.name for each in self.benchmarks if each not in usable]:
            log.warning("Skipping %s: the corpus is in another language.", ", ".join(skipped))
        for prefix in self.prefixes:
            for benchmark in (copy.copy(each) for each in usable if each.has_dev or not prefix):
                try:
                    benchmark.locate(prefix == DEV)
                    self.tasks.append(_Task(prefix, benchmark))
                except UnavailableError as error:
                    missing[str(error)] = None
        for cause in missing:
            log.warning("Skipping a benchmark, and any mean that needs it. %s", cause)
        if not all(isinstance(each, HeldoutWords | WordPairs) for _, each in self.tasks):
            parser.identity()  # which fails if it is not installed

    def reserved_words(self, heldout: Heldout) -> set[str]:
        chosen = {word for each in self.benchmarks for word in each.targets()}
        return chosen | reserved_words(heldout, self.language)

    def load(self, vocabulary: Vocabulary, heldout: Heldout) -> None:
        for prefix, benchmark in self.tasks:
            split = Split(vocabulary, self.parser, heldout, prefix == DEV, self.disguise)
            self.coverage |= _under(f"{prefix}coverage/", covered := benchmark.load(split) or {})
            if not (prefix or isinstance(benchmark, HeldoutWords)):
                for name in (name for name, share in covered.items() if not share):
                    log.warning("There is no %s score: the space has none of its words.", name)

    def score(self, space: VectorSpace, methods: Sequence[FewShotMethod]) -> Scores:
        """Flat metrics, as in metrics.json."""
        words = len(space.words)
        scores = {"vocabulary_size": words, "chance_mrr": chance_mrr(words)} | self.coverage
        for method in methods:
            if cause := self.seen(space, method):
                raise FsldepError(
                    f"{method.name} {cause}. Add refit=true fewshot={method.name} to this command, "
                    "or choose other benchmarks."
                )
        for prefix, benchmark in self.tasks:
            scores |= _under(prefix, benchmark.score_space(space))
            for method in methods:
                if MATRICES in method.needs and self._has_foreign_labels(space, benchmark):
                    continue
                with tf32(method.device):
                    scores |= _under(f"{prefix}{method.name}/", benchmark.score(space, method))
        chosen = [keys for kind, keys in _HEADLINE.items() if kind in map(type, self.benchmarks)]
        for start in (f"{prefix}{method.name}/" for prefix in self.prefixes for method in methods):
            groups = [[scores[start + k] for k in keys if start + k in scores] for keys in chosen]
            if groups and all(groups):  # since a mean of the rest would be another measure
                scores[f"{start}mean"] = average([average(group) for group in groups])
        return scores

    def seen(self, space: VectorSpace, method: FewShotMethod) -> str:
        """In words, if a method was fitted on any target of a benchmark."""
        if not isinstance(method, LearnedMethod):
            return ""
        for _, benchmark in self.tasks:
            contexts = benchmark.contexts
            rows = contexts.targets if contexts else space.vocabulary.ids(benchmark.targets())
            if len(seen := np.intersect1d(rows, method.get_fit(space).targets)):
                return (
                    f"was fitted on {len(seen)} of a benchmark's targets, such as "
                    f"{space.words[seen[0]]!r}, as {benchmark.name} was not at hand then"
                )
        return ""

    def _has_foreign_labels(self, space: VectorSpace, benchmark: Benchmark) -> bool:
        """A corpus in Universal Dependencies, say, has no matrices for spaCy's commonest labels."""
        if not (contexts := benchmark.contexts) or isinstance(benchmark, HeldoutWords):
            return False
        labels = np.array(contexts.labels)[contexts.arc // 2]
        share = measure_unknown_labels(labels.tolist(), space.labels)
        if share > FOREIGN_LABELS and not self._warned_of_labels:
            self._warned_of_labels = True
            log.warning(
                f"{share:.0%} of the arcs from {self.parser.name} have labels that the corpus "
                f"lacks, so dm_additive has no score on {benchmark.name} and the like. Set "
                "data.parser to a model with the corpus's labels."
            )
        return share > FOREIGN_LABELS


def is_shipped(key: str) -> bool:
    """Whether a method's score is from one of our benchmarks, for which tables have a place."""
    return key.partition("/")[0] in ("dn", "chimera", "crw", "heldout", "mean")


def reserved_words(heldout: Heldout, language: str) -> set[str]:
    """What no method may be fitted on: the targets of our benchmarks at hand, chosen or not."""
    if language != "en":
        return {*heldout.words}
    ours = DefinitionalNonce().targets(), Chimera().targets(), ContextualRareWords.targets()
    return set(heldout.words).union(*ours)


def _under(prefix: str, scores: Scores) -> Scores:
    """JSON has no place for NumPy's numbers, nor for NaN, which is no score."""
    numbers = {k: v if isinstance(v, int | float) else float(v) for k, v in scores.items()}
    return {prefix + key: value for key, value in numbers.items() if np.isfinite(value)}
