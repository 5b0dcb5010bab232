"""DWUG EN (Schlechtweg et al. 2021): rank words by how much their senses have changed."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from fsldep.core.locations import find_supplied
from fsldep.core.settings import Name
from fsldep.corpus.formats.rows import Layout
from fsldep.corpus.tables import read_table
from fsldep.errors import FsldepError
from fsldep.evaluation.benchmarks.base import Benchmark, Split
from fsldep.evaluation.change import centre_periods, compute_group_means, measure_period_distances
from fsldep.evaluation.statistics import Scores, estimate_spearman
from fsldep.fewshot import FewShotMethod
from fsldep.space import VectorSpace, unit
from fsldep.uses.contexts import Contexts
from fsldep.uses.finding import Use, disguise_use
from fsldep.uses.inflections import drop_part_of_speech
from fsldep.uses.names import MADE_UP_NOUN
from fsldep.uses.parsing import parse_uses_once

_GRADE_FILES = ("change.csv", "stats/opt/stats_groupings.csv", "stats/stats_groupings.csv")
_PERIODS = ("1", "2")


def _read_records(path: Path) -> Iterator[dict[str, str]]:
    """Yield each row by its headings. The published files have tabs, and quote nothing."""
    layout = Layout("csv", raw_tabs=True)
    table = read_table(path, lambda first, _: "lemma" in first, layout, needs_headings=True)
    for row in table.rows:
        yield dict(zip(row.headings, row.cells, strict=False))


def _read_use(record: dict[str, str]) -> tuple[str, int, Use]:
    """Return a row's word, its period counting from 0, and its use."""
    if "context" in record:  # the published files' headings
        period, text = record["grouping"], record["context"]
        start, _, end = record["indexes_target_token"].partition(":")
    else:
        period, text = record["period"], record["text"]
        start, end = record["start"], record["end"]
    return record["lemma"], _PERIODS.index(period), Use(text, int(start), int(end))


class WordUsageGraphs(Benchmark):
    """Scores Spearman's correlation of the words' rated change with their measured change.

    That is the mean cosine distance between a word's uses in the two periods, once each period is
    centred on all its uses. The parser always gets a made-up noun in the word's place.

    Args:
        path: The published folder, or one with uses.csv and change.csv. The default is
            $FSLDEP_DATA/dwug_en.
    """

    name = "dwug"
    language = "en"

    def __init__(self, *, path: Name | None = None) -> None:
        self.path = str(path or "")

    def locate(self, dev: bool) -> None:
        folder = Path(self.path).expanduser() if self.path else find_supplied("dwug_en")
        use_files, grade_files = [], []
        if folder:
            use_files = sorted([*folder.glob("uses.csv*"), *folder.glob("data/*/uses.csv")])
            grade_files = [folder / name for name in _GRADE_FILES if (folder / name).is_file()]
        if not (use_files and grade_files):
            raise FsldepError(
                f"There is no DWUG EN in {folder or '$FSLDEP_DATA/dwug_en'}. Download it, and set "
                "benchmark.dwug.path to its folder."
            )
        try:
            grades = _read_records(grade_files[0])
            self.grades = {record["lemma"]: float(record["change_graded"]) for record in grades}
            uses = [_read_use(record) for file in use_files for record in _read_records(file)]
        except (KeyError, ValueError) as error:
            raise FsldepError(f"The files in {folder} are not DWUG's ({error!r}).") from None
        self.uses = [(word, period, use) for word, period, use in uses if word in self.grades]

    def targets(self) -> Iterable[str]:
        return ()  # since no word's own vector is the answer

    def load(self, split: Split) -> Scores:
        words, periods, uses = zip(*self.uses, strict=True)
        self.words, self.periods = np.array(words), np.array(periods)
        texts = [disguise_use(use, "en") for use in uses]
        parses = parse_uses_once(self.name, split.parser, texts, [MADE_UP_NOUN] * len(texts))
        targets = [drop_part_of_speech(word) for word in words]
        self._contexts = Contexts.build_disguised(parses, targets, split.vocabulary, "en")
        return {self.name: len({*words}) / len(self.grades)}

    def score(self, space: VectorSpace, method: FewShotMethod) -> Scores:
        codes = method.encode(space, self._contexts)
        vectors = unit(method.decode(codes, [""] * len(codes)))
        known = vectors.any(1)
        words, periods, vectors = self.words[known], self.periods[known], vectors[known]
        vectors = centre_periods(vectors, periods, compute_group_means(vectors, periods, 2))
        if len(names := np.unique(words)) < 2:
            return {}
        found = [
            measure_period_distances(vectors[words == w], periods[words == w], 2)[0, 1]
            for w in names
        ]
        grades = np.array([self.grades[word] for word in names])
        score = estimate_spearman(np.array(found), grades, names, method.device)
        return {f"{self.name}/spearman": score}
