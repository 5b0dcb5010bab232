"""Pool the scores of runs that differ only in their seeds, into the rows of a report."""

import json
import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from fsldep.core.settings import flatten_settings
from fsldep.errors import FsldepError, escape_controls
from fsldep.evaluation.record import Record
from fsldep.evaluation.statistics import Estimate, Scores, average_seeds
from fsldep.evaluation.suite import DEV
from fsldep.migrations import drop_later_settings

log = logging.getLogger(__name__)


class Tier(NamedTuple):
    """Methods that read the same kinds of input. Only these are ranked against each other."""

    name: str
    title: str
    line: str  # Matplotlib's style for the tier's lines
    hatch: str | None  # and for its bars


TIERS = {  # by whether a method reads spelling, and whether it uses a language model
    (False, False): Tier("context", "Context only", "-", None),
    (False, True): Tier("language_model", "With a language model", "-.", ".."),
    (True, False): Tier("spelling", "With spelling", "--", "//"),
    (True, True): Tier("both", "With spelling and a language model", ":", "xx"),
}


@dataclass(frozen=True, eq=False)
class ReportRow:
    """The pooled scores of one method on one kind of space."""

    model: str
    method: str
    variant: str  # the settings in which it differs from other rows of this model and method
    tier: Tier
    vocabulary: str  # rows that share this were scored on the same items
    disguised: bool | None  # whether the parser got a made-up word, if that is known
    reparsed: bool  # whether that goes for held-out words too, which else have the corpus's parses
    folders: list[Path]  # a run for each seed
    spaces: frozenset[str]  # the fingerprints of the backgrounds
    scores: Scores  # means over each background's seeds and then over those, with bare keys
    of_space: Scores  # the same for coverage, and for the scores of the space itself
    dn_ranks: np.ndarray  # of all seeds

    @property
    def label(self) -> str:
        return f"{self.model} + {self.method}" + (f" ({self.variant})" if self.variant else "")

    @property
    def space_label(self) -> str:
        """The label without the method."""
        return self.model + (f" ({self.variant})" if self.variant else "")

    @property
    def seeds(self) -> int:
        """The number of seeds in all, over the backgrounds."""
        return len(self.folders)


class Comparison(NamedTuple):
    """Two rows that were scored on the same items. A lead is the first's over the second's."""

    first: ReportRow
    second: ReportRow

    @property
    def label(self) -> str:
        return f"{self.first.label} over {self.second.label}"


class _Setup(NamedTuple):
    """What runs must share to be pooled."""

    model: str
    method: str
    settings: str  # as JSON
    vocabulary: str


class _Seed(NamedTuple):
    """The scores of one method with one seed, and those of the space that it ran on."""

    space: str  # its fingerprint
    scores: Scores
    of_space: Scores
    folder: Path


def find_records(folders: Sequence[Path]) -> list[Record]:
    """Load the scores of every finished run in these folders, at any depth."""
    runs = set()
    for folder in folders:
        found = {path.parent for path in folder.expanduser().rglob("metrics.json")}
        if not found:
            raise FsldepError(f"There is no finished run (no metrics.json) under {folder}.")
        runs |= found
        begun = {path.parent for path in folder.expanduser().rglob("run.log")}
        for run in sorted(run for run in begun - found if (run / "checkpoints").is_dir()):
            log.warning("%s is left out, as it is not finished.", escape_controls(str(run)))
    return [Record.load(run) for run in sorted(runs)]


def pool_rows(records: Sequence[Record], prefix: str = "") -> list[ReportRow]:
    """Make a row of each setup's scores on the split with this prefix. The best row comes last."""
    groups: dict[_Setup, dict[tuple[str, int], _Seed]] = defaultdict(dict)
    tiers = {}
    for record in records:
        of_space = _select_space_scores(record, prefix)
        for name, about in record.methods.items():
            scores = select_scores(record.scores, f"{prefix}{name}/")
            if not scores:
                continue
            settings = drop_later_settings(flatten_settings(record.settings | about["settings"]))
            settings["benchmarks"] = _name_benchmarks(scores, of_space)
            as_json = json.dumps(settings, sort_keys=True)
            setup = _Setup(_name_model(record), name, as_json, record.vocabulary)
            # The same fit, scored twice, is still one seed.
            seed = _Seed(record.space, scores, of_space, record.folder)
            groups[setup][record.space, about["seed"]] = seed
            tiers[setup] = TIERS[about["spelling"], about.get("language_model", False)]
    rows = [
        _pool_seeds(setup, list(seeds.values()), tiers[setup], _describe_variant(setup, groups))
        for setup, seeds in groups.items()
    ]
    return sorted(rows, key=_measure_merit)


def _name_model(record: Record) -> str:
    """Give a model the name of its config. That of depmatrix_arcs has no class of its own."""
    model, start = (record.settings.get(key) or {} for key in ("model", "pretrained"))
    has_only_arcs = not (model.get("window", True) or model.get("fold_prepositions", True))
    if record.model == "depmatrix" and has_only_arcs and not start.get("freeze"):
        return "depmatrix_arcs"
    return record.model


def compare_with_leaders(rows: Sequence[ReportRow]) -> list[Comparison]:
    """Pair the best row of each tier with each other row of that tier and vocabulary."""
    leaders = {row.tier: row for row in rows}  # since the best comes last
    pairs = [Comparison(leaders[row.tier], row) for row in rows]
    return [
        pair
        for pair in pairs
        if pair.first is not pair.second and pair.first.vocabulary == pair.second.vocabulary
    ]


def compare_with_baseline(rows: Sequence[ReportRow], name: str) -> list[Comparison]:
    """Pair each row with the baseline that `name` stands for.

    That is a row's label, or a part of it: a model, a method, both, or a setting. If several rows
    match, each other row takes the one that is most like it, by its spaces, its method and its
    model. So "additive" tests every method against `additive` in the same spaces.
    """
    wanted = _simplify(name)
    baselines = [row for row in rows if _simplify(row.label) == wanted]
    baselines = baselines or [row for row in rows if wanted in _list_names(row)]
    choices = "".join(f"\n  {escape_controls(row.label)}" for row in reversed(rows))
    if not baselines:
        raise FsldepError(f"No row is called {name!r}. Give one of these, or a part:{choices}")
    pairs = []
    for row in rows:
        usable = [each for each in baselines if each.vocabulary == row.vocabulary]
        likeness = [_measure_likeness(row, each) for each in usable]
        if row not in baselines and usable and likeness.count(max(likeness)) == 1:
            pairs.append(Comparison(row, usable[likeness.index(max(likeness))]))
    if not pairs:
        raise FsldepError(
            f"No row can be tested against {name!r}, as none has just one such baseline with its "
            f"own vocabulary. The rows are:{choices}"
        )
    tested = {*baselines, *(pair.first for pair in pairs)}
    for label in (escape_controls(row.label) for row in rows if row not in tested):
        log.warning("%s is not tested: no single baseline with its words is most like it.", label)
    return pairs


def _simplify(name: str) -> str:
    """Drop the differences that a user would not notice. A config's null is None in a label."""
    return "".join(name.lower().split()).replace("\\", "").replace("=null", "=none")


def _list_names(row: ReportRow) -> set[str]:
    """List the parts of a row's label by which a user may call it."""
    names = [row.model, row.method, f"{row.model}+{row.method}", row.variant]
    return {_simplify(name) for name in [*names, *row.variant.split(", ")] if name}


def _measure_likeness(first: ReportRow, second: ReportRow) -> tuple[int, ...]:
    settings = [set(row.variant.split(", ")) for row in (first, second)]
    return (
        first.spaces == second.spaces,
        first.method == second.method,
        first.model == second.model,
        -len(settings[0] ^ settings[1]),
    )


def select_scores(scores: Scores, prefix: str) -> Scores:
    """Keep the scores whose keys begin with the prefix, and take that off their keys."""
    return {
        key.removeprefix(prefix): score for key, score in scores.items() if key.startswith(prefix)
    }


def _select_space_scores(record: Record, prefix: str) -> Scores:
    """Keep a split's scores that belong to no method, and the size of the vocabulary."""
    others = (DEV, *(f"{name}/" for name in record.methods))
    split = select_scores(record.scores, prefix)
    own = {key: score for key, score in split.items() if not key.startswith(others)}
    if "vocabulary_size" in record.scores:
        own["vocabulary_size"] = record.scores["vocabulary_size"]
    return own


def _name_benchmarks(scores: Scores, of_space: Scores) -> str:
    """Join the names of the benchmarks that gave scores, as in "crw+dn"."""
    keys = [*scores, *(key for key in of_space if not key.startswith("coverage/"))]
    return "+".join(sorted({key.partition("/")[0] for key in keys if "/" in key}))


def _pool_seeds(setup: _Setup, seeds: list[_Seed], tier: Tier, variant: str) -> ReportRow:
    """Average the seeds of each space, and then the spaces, so that each space weighs the same."""
    by_space: dict[str, list[_Seed]] = defaultdict(list)
    for seed in sorted(seeds, key=lambda seed: seed.space):
        by_space[seed.space].append(seed)
    means = [
        _average_runs([seed.scores for seed in own], [setup, space])
        for space, own in by_space.items()
    ]
    settings, ranks = json.loads(setup.settings), [np.empty(0)]
    for seed in seeds:
        median = seed.scores.get("dn/median_rank")
        if isinstance(median, Estimate) and median.items is not None:
            ranks.append(median.items)
    return ReportRow(
        model=setup.model,
        method=setup.method,
        variant=variant,
        tier=tier,
        vocabulary=setup.vocabulary,
        disguised=settings.get("evaluation.disguise"),
        reparsed=settings.get("benchmark.heldout.reparse", False),
        folders=[seed.folder for own in by_space.values() for seed in own],
        spaces=frozenset(by_space),
        scores=_average_runs(means, by_space),
        of_space=_average_runs([own[-1].of_space for own in by_space.values()], by_space),
        dn_ranks=np.concatenate(ranks),
    )


def _average_runs(runs: Sequence[Scores], names: Collection[object]) -> Scores:
    """Average each score that all the runs have. `average_seeds` explains the `names`."""
    shared = [key for key in runs[0] if all(key in run for run in runs)]
    return {key: average_seeds([run[key] for run in runs], names) for key in shared}


def _measure_merit(row: ReportRow) -> tuple[float, float]:
    """Order rows by `mean`. Those that lack it come first, in the order of whatever they have."""
    others = [score for key, score in row.scores.items() if not key.endswith("rank")]
    return row.scores.get("mean", -1), float(np.mean(others or 0))


def _describe_variant(setup: _Setup, setups: Iterable[_Setup]) -> str:
    """List the settings in which a setup differs from others of the same model and method.

    A space that has left its run's folder has none of its training's settings, and is known only
    by `run` or `space`. So a missing setting is a difference only between setups of the same kind.
    """
    own: dict[str, Any] = json.loads(setup.settings)
    others = [
        json.loads(other.settings)
        for other in setups
        if other.model == setup.model and other.method == setup.method
    ]
    origins = {"run", "space"}
    same_kind = [other for other in others if origins & other.keys() == origins & own.keys()]
    differing = [
        key
        for key, value in own.items()
        if any(other.get(key, value) != value for other in others)
        or any(key not in other for other in same_kind)
    ]
    if not differing and len(others) > 1:
        differing = sorted(origins & own.keys())
    return ", ".join(
        f"{key}={own[key]:.3g}" if isinstance(own[key], float) else f"{key}={own[key]}"
        for key in differing
    )
