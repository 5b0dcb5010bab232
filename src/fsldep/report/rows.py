"""Pool runs that differ only in their seeds."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fsldep.core.settings import flatten_settings
from fsldep.errors import FsldepError
from fsldep.evaluation.bootstrap import Estimate, average
from fsldep.evaluation.record import Record
from fsldep.evaluation.statistics import Scores
from fsldep.evaluation.suite import DEV
from fsldep.report.tiers import TIERS, Tier

# Settings, at the values that the first release had without naming them.
_ADDED_LATER = [
    ("pretrained.keep", False),
    ("fit.min_steps", 0),
    ("fit.pool_words", 0),
    ("fit.pool_share", 0.3),
    ("fit.renaming", 0),
    ("wary", False),
    ("anchor", 0),
    ("near_rivals", 0),
]


@dataclass(frozen=True)
class Row:
    """One method on one kind of space."""

    model: str
    method: str
    variant: str  # the settings in which it is unlike its namesakes
    tier: Tier
    vocabulary: str
    disguised: bool | None  # whether the parser got a made-up word, if that is known
    seeds: int  # in all, over the backgrounds
    backgrounds: int
    scores: Scores  # means over each background's seeds and then over those, with bare keys
    of_space: Scores  # the same for coverage, and for the scores of the space itself
    dn_ranks: np.ndarray  # of all seeds

    @property
    def label(self) -> str:
        return f"{self.model} + {self.method}" + (f" ({self.variant})" if self.variant else "")


def find_records(folders: Sequence[Path]) -> list[Record]:
    runs = set()
    for folder in folders:
        if not (found := {path.parent for path in folder.expanduser().rglob("metrics.json")}):
            raise FsldepError(f"There is no finished run (no metrics.json) under {folder}.")
        runs |= found
    return [Record.load(run) for run in sorted(runs)]


def pooled_rows(records: Sequence[Record], prefix: str = "") -> list[Row]:
    """`prefix` is that of the split. The rows are in order of their mean score, best last."""
    groups: dict[tuple[str, str, str, str], dict[Any, tuple[Scores, Scores]]] = defaultdict(dict)
    tiers = {}
    for record in records:
        of_space = _of_space(record, prefix)
        for name, about in record.methods.items():
            if scores := _under(f"{prefix}{name}/", record.scores):
                settings = flatten_settings(record.settings | about["settings"])
                settings = {k: v for k, v in settings.items() if (k, v) not in _ADDED_LATER}
                settings["benchmarks"] = _benchmarks(scores, of_space)
                key = record.model, name, json.dumps(settings, sort_keys=True), record.vocabulary
                # The same fit, scored twice, is still one seed.
                groups[key][record.space, about["seed"]] = scores, of_space
                tiers[key] = TIERS[about["spelling"], about.get("language_model", False)]
    rows = []
    for key, seeds in groups.items():
        model, name, settings, vocabulary = key[0], key[1], json.loads(key[2]), key[3]
        namesakes = [json.loads(other[2]) for other in groups if other[:2] == key[:2]]
        by_space: dict[str, list[Scores]] = defaultdict(list)
        for (space, _), (scores, _) in seeds.items():
            by_space[space].append(scores)
        medians = [scores.get("dn/median_rank") for scores, _ in seeds.values()]
        ranks = [m.items for m in medians if isinstance(m, Estimate) and m.items is not None]
        row = Row(
            model=model,
            method=name,
            variant=_unlike(settings, namesakes),
            tier=tiers[key],
            vocabulary=vocabulary,
            disguised=settings.get("evaluation.disguise"),
            seeds=len(seeds),
            backgrounds=len(by_space),
            scores=_means([_means(fits) for fits in by_space.values()]),
            of_space=_means([*{space: own for (space, _), (_, own) in seeds.items()}.values()]),
            dn_ranks=np.concatenate([np.empty(0), *ranks]),
        )
        rows.append(row)
    return sorted(rows, key=_merit)


def _under(start: str, scores: Scores) -> Scores:
    return {key[len(start) :]: value for key, value in scores.items() if key.startswith(start)}


def _of_space(record: Record, prefix: str) -> Scores:
    """The scores that belong to no method."""
    others = (DEV, *(f"{name}/" for name in record.methods))
    own = {k: v for k, v in _under(prefix, record.scores).items() if not k.startswith(others)}
    return own | {k: v for k, v in record.scores.items() if k == "vocabulary_size"}


def _benchmarks(scores: Scores, of_space: Scores) -> str:
    """Those that gave scores."""
    keys = [*scores, *(key for key in of_space if not key.startswith("coverage/"))]
    return "+".join(sorted({key.partition("/")[0] for key in keys if "/" in key}))


def _means(runs: Sequence[Scores]) -> Scores:
    return {key: average([r[key] for r in runs]) for key in runs[0] if all(key in r for r in runs)}


def _merit(row: Row) -> tuple[float, float]:
    """Rows with no `mean` come first, in the order of whatever they have."""
    others = [score for key, score in row.scores.items() if not key.endswith("rank")]
    return row.scores.get("mean", -1), float(np.mean(others or 0))


def _unlike(own: dict[str, Any], others: list[dict[str, Any]]) -> str:
    """A space that has left its run's folder has none of a background's settings to compare."""
    alike = [o for o in others if all((key in o) == (key in own) for key in ("run", "space"))]
    differing = [
        key
        for key, value in own.items()
        if any(o.get(key, value) != value for o in others) or any(key not in o for o in alike)
    ]
    differing = differing or [key for key in ("run", "space") if key in own and len(others) > 1]
    shown = {
        key: f"{own[key]:.3g}" if isinstance(own[key], float) else own[key] for key in differing
    }
    return ", ".join(f"{key}={value}" for key, value in shown.items())
