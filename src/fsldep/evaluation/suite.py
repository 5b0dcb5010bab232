"""All the chosen benchmarks, read once and then scored as often as needed."""

import copy
import logging
from collections.abc import Sequence
from itertools import product

import numpy as np

from fsldep.core.vocabulary import Vocabulary
from fsldep.corpus.download import UnavailableError
from fsldep.corpus.training import Heldout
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
from fsldep.evaluation.benchmarks.heldout import compute_chance_mrr
from fsldep.evaluation.predictions import DetailedScores, Predictions, Row, name_benchmark
from fsldep.evaluation.statistics import Scores, average_scores
from fsldep.fewshot import FewShotMethod
from fsldep.fewshot.learned import LearnedMethod
from fsldep.fewshot.tensors import use_tf32
from fsldep.parsing.interface import FOREIGN_LABELS, Parser, measure_unknown_labels
from fsldep.space import MATRICES, VectorSpace

log = logging.getLogger(__name__)

DEV = "dev/"  # begins the key of a score on a development split
CRW_SIZES = (1, 2, 4, 8, 16)  # the numbers of sentences in the paper's table
# METHOD/mean is the mean of these three means, or of those that were chosen.
_HEADLINE: dict[type, list[str]] = {
    DefinitionalNonce: ["dn/mrr"],
    Chimera: [f"chimera/l{length}" for length in LENGTHS],
    ContextualRareWords: [f"crw/{size}" for size in CRW_SIZES],
}
# METHOD/mean_margin is the same, but counts only what CRW's scores have above their controls.
_MEANS = {
    "mean": _HEADLINE,
    "mean_margin": _HEADLINE | {ContextualRareWords: [f"crw/margin/{n}" for n in CRW_SIZES]},
}


class Suite:
    """Scores spaces and methods on some benchmarks.

    Make one, `locate` its files, `load` it for a vocabulary, and then `score` as often as needed.

    Args:
        benchmarks: Those to score on.
        test: Whether their test splits are scored.
        dev: Whether their development splits are scored, under keys that begin with dev/.
        disguise: Whether the parser gets a made-up noun in a target's place.
    """

    def __init__(
        self, benchmarks: Sequence[Benchmark], *, test: bool, dev: bool, disguise: bool
    ) -> None:
        self.benchmarks = benchmarks
        self.disguise = disguise
        self.prefixes = [prefix for prefix, wanted in [("", test), (DEV, dev)] if wanted]
        self.tasks: list[tuple[str, Benchmark]] = []  # each split, after its keys' prefix
        self.postponed: list[tuple[str, Benchmark, Split]] = []  # tasks that are not loaded yet
        self.coverage: Scores = {}
        self.is_located = False
        self._warned_of_labels = False
        # The latest of each method on each task, by the task's prefix and the two names.
        self._predictions: dict[tuple[str, str, str], Sequence[Predictions]] = {}

    def locate(self, parser: Parser, language: str, gpus: Sequence[int] = ()) -> None:
        """Find the benchmarks' files. One that is missing or in another language is skipped.

        `gpus` are the indices of the CUDA devices that will parse them.
        """
        self.parser, self.gpus = parser, gpus
        self.language = language
        self.is_located = True
        missing: dict[str, None] = {}  # the distinct causes, in order
        usable = [each for each in self.benchmarks if each.language in (None, language)]
        if skipped := [each.name for each in self.benchmarks if each not in usable]:
            log.warning("Skipping %s: the corpus is in another language.", ", ".join(skipped))
        for prefix in self.prefixes:
            for benchmark in (copy.copy(each) for each in usable if each.has_dev or not prefix):
                try:
                    benchmark.locate(prefix == DEV)
                    self.tasks.append((prefix, benchmark))
                except UnavailableError as error:
                    missing[str(error)] = None
        for cause in missing:
            log.warning("Skipping a benchmark, and any mean that needs it. %s", cause)
        if not all(isinstance(each, HeldoutWords | WordPairs) for _, each in self.tasks):
            parser.identity()  # which fails if it is not installed

    def reserved_words(self, heldout: Heldout) -> set[str]:
        """List the words on which no method may be fitted, with those of a user's benchmarks."""
        chosen = {word for each in self.benchmarks for word in each.targets()}
        return chosen | list_reserved_words(heldout, self.language)

    def load(self, vocabulary: Vocabulary, heldout: Heldout, *, postpone: bool = False) -> None:
        """Read and parse each benchmark's items, and note how many the vocabulary covers.

        With `postpone`, those that would take long are not scored until `load_postponed`.
        """
        self.postponed = []
        for prefix, benchmark in self.tasks:
            split = Split(vocabulary, self.parser, heldout, prefix == DEV, self.disguise, self.gpus)
            if postpone and benchmark.is_slow_to_load(split):
                self.postponed.append((prefix, benchmark, split))
            else:
                self._load_task(prefix, benchmark, split)

    def load_postponed(self) -> None:
        """Load the benchmarks that `load` has left for later."""
        while self.postponed:
            self._load_task(*self.postponed.pop(0))

    def _load_task(self, prefix: str, benchmark: Benchmark, split: Split) -> None:
        covered = benchmark.load(split) or {}
        self.coverage |= _prefix_scores(f"{prefix}coverage/", covered)
        if not (prefix or isinstance(benchmark, HeldoutWords)):
            for name in (name for name, share in covered.items() if not share):
                log.warning("There is no %s score: the space has none of its words.", name)

    @property
    def _loaded_tasks(self) -> list[tuple[str, Benchmark]]:
        waiting = [benchmark for _, benchmark, _ in self.postponed]
        return [(prefix, each) for prefix, each in self.tasks if each not in waiting]

    def score(self, space: VectorSpace, methods: Sequence[FewShotMethod]) -> Scores:
        """Score a space and some methods, under the flat keys of metrics.json."""
        words = len(space.words)
        scores = {"vocabulary_size": words, "chance_mrr": compute_chance_mrr(words)}
        return self._add_scores(scores, self._loaded_tasks, space, methods)

    def score_postponed(
        self, space: VectorSpace, methods: Sequence[FewShotMethod], scores: Scores
    ) -> Scores:
        """Load the postponed benchmarks, and add their scores to what `score` gave without them."""
        tasks = [(prefix, benchmark) for prefix, benchmark, _ in self.postponed]
        self.load_postponed()
        return self._add_scores(scores, tasks, space, methods)

    def _add_scores(
        self,
        scores: Scores,
        tasks: Sequence[tuple[str, Benchmark]],
        space: VectorSpace,
        methods: Sequence[FewShotMethod],
    ) -> Scores:
        """Give a copy of `scores` that also has the coverage, these tasks' scores and the means."""
        scores = scores | self.coverage
        for method in methods:
            if cause := self.seen(space, method):
                raise FsldepError(
                    f"{method.name} {cause}. Add refit=true fewshot={method.name} to this command, "
                    "or choose other benchmarks."
                )
        for prefix, benchmark in tasks:
            scores |= _prefix_scores(prefix, benchmark.score_space(space))
            for method in methods:
                if MATRICES in method.needs and self._has_foreign_labels(space, benchmark):
                    continue
                with use_tf32(method.device):
                    found = benchmark.score(space, method)
                scores |= _prefix_scores(f"{prefix}{method.name}/", found)
                if isinstance(found, DetailedScores):
                    self._predictions[prefix, benchmark.name, method.name] = found.predictions
        return scores | self._average_headlines(scores, methods)

    def list_predictions(
        self, space: VectorSpace, methods: Sequence[FewShotMethod]
    ) -> dict[str, list[Row]]:
        """Give each benchmark's rows, from the latest scores of these methods in this space."""
        tables: dict[str, list[Row]] = {}
        for (prefix, benchmark), method in product(self.tasks, methods):
            about: Row = {"split": "dev" if prefix else "test", "method": method.name}
            for predictions in self._predictions.get((prefix, benchmark.name, method.name), ()):
                rows = tables.setdefault(name_benchmark(benchmark.name), [])
                rows += [about | row for row in predictions.list_rows(space, method)]
        return {name: rows for name, rows in tables.items() if rows}

    def _average_headlines(self, scores: Scores, methods: Sequence[FewShotMethod]) -> Scores:
        """Compute each method's means in each split, where all chosen benchmarks have scores."""
        means: Scores = {}
        for prefix, method, (name, parts) in product(self.prefixes, methods, _MEANS.items()):
            start = f"{prefix}{method.name}/"
            chosen = [keys for kind, keys in parts.items() if kind in map(type, self.benchmarks)]
            groups = [[scores[start + k] for k in keys if start + k in scores] for keys in chosen]
            if groups and all(groups):  # since a mean of the rest would be another measure
                means[start + name] = average_scores([average_scores(group) for group in groups])
        return means

    def seen(self, space: VectorSpace, method: FewShotMethod) -> str:
        """Say how a method was fitted on a benchmark's targets, or return "" if it was not."""
        if not isinstance(method, LearnedMethod):
            return ""
        for _, benchmark in self._loaded_tasks:
            contexts = benchmark.contexts
            rows = contexts.targets if contexts else space.vocabulary.ids(benchmark.targets())
            seen = np.intersect1d(rows, method.get_fit(space).targets)
            if len(seen):
                return (
                    f"was fitted on {len(seen)} of a benchmark's targets, such as "
                    f"{space.words[seen[0]]!r}, as {benchmark.name} was not at hand then"
                )
        return ""

    def _has_foreign_labels(self, space: VectorSpace, benchmark: Benchmark) -> bool:
        """Whether the space lacks matrices for many of a benchmark's labels. It warns once.

        A corpus in Universal Dependencies, say, has none for spaCy's commonest labels.
        """
        contexts = benchmark.contexts
        if not contexts or isinstance(benchmark, HeldoutWords):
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


def is_builtin_score(key: str) -> bool:
    """Whether a method's score is from one of our benchmarks, for which tables have a place."""
    return key.partition("/")[0] in ("dn", "chimera", "crw", "heldout", *_MEANS)


def list_reserved_words(heldout: Heldout, language: str) -> set[str]:
    """List the words on which no method may be fitted.

    They are the held-out words, and the targets of our benchmarks that are at hand, chosen or not.
    """
    if language != "en":
        return {*heldout.words}
    ours = DefinitionalNonce().targets(), Chimera().targets(), ContextualRareWords.targets()
    return set(heldout.words).union(*ours)


def _prefix_scores(prefix: str, scores: Scores) -> Scores:
    """Put a prefix before each key, and make the values fit for JSON. NaN is left out."""
    numbers = {k: v if isinstance(v, int | float) else float(v) for k, v in scores.items()}
    return {prefix + key: value for key, value in numbers.items() if np.isfinite(value)}
