"""A run's scores on disk, with what a report needs in order to pool and compare them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import yaml

from fsldep.core.files import read_arrays, read_json, write_arrays, write_json
from fsldep.core.settings import list_defaults
from fsldep.corpus.settings import DataSettings
from fsldep.errors import FsldepError
from fsldep.evaluation.statistics import Estimate, Scores
from fsldep.fewshot import FewShotMethod
from fsldep.fewshot.learned import LearnedMethod
from fsldep.migrations import upgrade_record_settings, upgrade_targets
from fsldep.parsing.locations import SPACY_ENGLISH
from fsldep.space import VectorSpace

# The keys under `data` and `trainer` that every record of a trained space has.
_ALWAYS_RECORDED = {
    "data": {"builtin", "path", "lowercase", "min_count", "min_words"},
    "trainer": {"max_epochs", "max_steps", "devices"},
}
# The keys there that leave a run's scores as they are.
_NEVER_RECORDED = {
    "data": {"parse", "workers", "gpus", "scheduler", "loaders", "encoding"},
    "trainer": {
        *("_target_", "accelerator", "default_root_dir", "log_every_n_steps", "profiler"),
        *("enable_checkpointing", "enable_model_summary", "enable_progress_bar"),
    },
}


def describe_training(config: dict[str, Any]) -> dict[str, Any]:
    """Pick from a training run's config what tells its kind of space from others in a report.

    The seed is left out, so that seeds are pooled. So are most settings while they have their
    defaults, so that adding a setting to fsldep does not set new runs apart from old ones.
    """
    described = {group: config.get(group) or {} for group in ("pretrained", "callbacks")}
    described["model"] = config["model"]
    # JSON makes lists of the tuples, as in a config. A Trainer's key counts unless it is None.
    defaults = {"data": json.loads(json.dumps(list_defaults(DataSettings))), "trainer": {}}
    if config["data"].get("parser") == SPACY_ENGLISH:  # which records have always left out
        defaults["data"]["parser"] = SPACY_ENGLISH
    for group, usual in defaults.items():
        changed = {key for key, value in config[group].items() if value != usual.get(key)}
        recorded = _ALWAYS_RECORDED[group] | (changed - _NEVER_RECORDED[group])
        described[group] = {key: value for key, value in config[group].items() if key in recorded}
    return described


@dataclass(frozen=True)
class Record:
    """The scores of one run, and what was scored."""

    scores: Scores
    model: str
    space: str  # its fingerprint
    vocabulary: str  # runs that share this were scored on the same items
    settings: dict[str, Any]  # of the background and of the benchmarks
    methods: dict[str, dict[str, Any]]  # by name, as `_describe_method` gives them
    folder: Path  # the run's, which has its predictions

    @classmethod
    def of(
        cls,
        scores: Scores,
        space: VectorSpace,
        methods: Sequence[FewShotMethod],
        settings: dict[str, Any],
        nodes: dict[str, Any],
        folder: Path,
    ) -> Self:
        """Make the record of these methods' scores. `nodes` has each method's config, by name."""
        return cls(
            scores,
            space.model,
            space.fingerprint,
            space.vocabulary.fingerprint,
            settings,
            {method.name: _describe_method(method, space, nodes) for method in methods},
            folder,
        )

    def save(self) -> None:
        """Write the record into its folder. metrics.json comes last, as it marks a finished run."""
        folder = self.folder
        estimates = {k: score for k, score in self.scores.items() if isinstance(score, Estimate)}
        arrays = {key: score.replicates for key, score in estimates.items()}
        arrays |= {f"items/{k}": s.items for k, s in estimates.items() if s.items is not None}
        about = {k: value for k, value in vars(self).items() if k not in ("scores", "folder")}
        write_arrays(folder / "bootstrap.safetensors", arrays, {"about": json.dumps(about)})
        write_json(folder / "intervals.json", {k: s.interval for k, s in estimates.items()})
        write_json(folder / "metrics.json", self.scores)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read the record of the finished run in a folder."""
        try:
            scores = {k: float(v) for k, v in read_json(folder / "metrics.json").items()}
            if not (path := folder / "bootstrap.safetensors").exists():
                return cls._from_metrics(scores, folder)
            arrays, text = read_arrays(path)
            for key in scores.keys() & arrays.keys():
                scores[key] = Estimate(scores[key], arrays[key], arrays.get(f"items/{key}"))
            about = upgrade_targets(json.loads(text["about"]))
            settings = upgrade_record_settings(about.pop("settings"), folder, describe_training)
            return cls(scores, settings=settings, folder=folder, **about)
        except (ValueError, KeyError, TypeError, AttributeError, yaml.YAMLError) as error:
            raise FsldepError(
                f"The scores in {folder} are damaged, or are not fsldep's ({error}). Move that "
                "folder away, or evaluate its space again."
            ) from error

    @classmethod
    def _from_metrics(cls, scores: Scores, folder: Path) -> Self:
        """Make a record from metrics.json alone. It has no intervals, and pools with no other."""
        tests = [key.split("/") for key in scores if not key.startswith(("dev/", "coverage/"))]
        names = [key[0] for key in tests if len(key) > 2]  # as in METHOD/BENCHMARK/SCORE
        about: dict[str, Any] = {"spelling": False, "settings": {}, "seed": None}
        methods = dict.fromkeys(names, about)
        manifest = folder / "space" / "space.json"
        model = read_json(manifest)["model"] if manifest.exists() else "unknown"
        return cls(scores, model, str(folder), str(folder), {"run": str(folder)}, methods, folder)


def list_settings(
    method: FewShotMethod, space: VectorSpace, nodes: dict[str, Any]
) -> dict[str, Any]:
    """Give a method's settings in a space: a learned one's own, and another's config in `nodes`."""
    if isinstance(method, LearnedMethod):
        return dict(method.settings)
    return nodes[method.name] | method.choose_settings(space)


def _describe_method(
    method: FewShotMethod, space: VectorSpace, nodes: dict[str, Any]
) -> dict[str, Any]:
    """Say what a method reads, what its settings are, and with which seed it was fitted."""
    settings, seed = list_settings(method, space, nodes), None
    if isinstance(method, LearnedMethod):
        fitted = method.get_fit(space)
        seed = fitted.seed
        if fitted.corpus not in ("", space.corpus):
            settings["corpus"] = fitted.corpus
    reads = {"spelling": method.spelling, "language_model": method.language_model}
    return reads | {"settings": settings, "seed": seed}
