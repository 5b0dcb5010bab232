"""A run's scores on disk, with what a report needs in order to pool and compare them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import yaml

from fsldep.core.files import read_arrays, read_json, write_arrays, write_json
from fsldep.core.settings import list_defaults, merge_settings
from fsldep.corpus.settings import DataSettings
from fsldep.errors import FsldepError
from fsldep.evaluation.bootstrap import Estimate
from fsldep.evaluation.statistics import Scores
from fsldep.fewshot import FewShotMethod
from fsldep.fewshot.learned import LearnedMethod
from fsldep.space import VectorSpace

# These leave a run's scores as they are, or are recorded for every run.
_NO_EFFECT = {
    "data": "builtin path lowercase min_count workers gpus scheduler loaders encoding",
    "trainer": "max_epochs max_steps accelerator log_every_n_steps enable_progress_bar "
    "enable_checkpointing enable_model_summary profiler default_root_dir",
}


def unusual_settings(config: dict[str, Any]) -> dict[str, Any]:
    """Those of a training run's corpus, trainer and callbacks that are not the defaults."""
    data: dict[str, Any] = list_defaults(DataSettings) | {"replace": []}
    if config["data"].get("builtin"):
        data["min_words"] = 8
    usual: dict[str, Any] = {
        "data": data,
        "trainer": {"_target_": "lightning.Trainer", "devices": 1},
    }
    found: dict[str, Any] = {"callbacks": config.get("callbacks") or {}}
    for group, ignored in _NO_EFFECT.items():
        own = {k: v for k, v in config[group].items() if k not in ignored.split()}
        found[group] = {k: v for k, v in own.items() if v != usual[group].get(k)}
    return found


@dataclass(frozen=True)
class Record:
    scores: Scores
    model: str
    space: str  # its fingerprint
    vocabulary: str  # runs that share this were scored on the same items
    settings: dict[str, Any]  # of the background and of the benchmarks
    methods: dict[str, dict[str, Any]]  # each one's tier, `settings` and fitting `seed`

    @classmethod
    def of(
        cls,
        scores: Scores,
        space: VectorSpace,
        methods: Sequence[FewShotMethod],
        settings: dict[str, Any],
        nodes: dict[str, Any],
    ) -> Self:
        """`nodes` are the config's, by method."""

        def about(method: FewShotMethod) -> dict[str, Any]:
            if isinstance(method, LearnedMethod):
                fitted = method.get_fit(space)
                own, seed = method.settings, fitted.seed
                if fitted.corpus not in ("", space.corpus):
                    own = own | {"corpus": fitted.corpus}
            else:
                own, seed = nodes[method.name], None
            reads = {"spelling": method.spelling, "language_model": method.language_model}
            return reads | {"settings": own, "seed": seed}

        return cls(
            scores,
            space.model,
            space.fingerprint,
            space.vocabulary.fingerprint,
            settings,
            {method.name: about(method) for method in methods},
        )

    def save(self, folder: Path) -> None:
        """metrics.json comes last, as it marks a finished run."""
        estimates = {k: score for k, score in self.scores.items() if isinstance(score, Estimate)}
        arrays = {key: score.replicates for key, score in estimates.items()}
        arrays |= {f"items/{k}": s.items for k, s in estimates.items() if s.items is not None}
        about = {name: value for name, value in vars(self).items() if name != "scores"}
        write_arrays(folder / "bootstrap.safetensors", arrays, {"about": json.dumps(about)})
        write_json(folder / "intervals.json", {k: s.interval for k, s in estimates.items()})
        write_json(folder / "metrics.json", self.scores)

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            scores = {k: float(v) for k, v in read_json(folder / "metrics.json").items()}
            if not (path := folder / "bootstrap.safetensors").exists():
                return cls._bare(scores, folder)
            arrays, text = read_arrays(path)
            for key in scores.keys() & arrays.keys():
                scores[key] = Estimate(scores[key], arrays[key], arrays.get(f"items/{key}"))
            about = json.loads(text["about"])
            if "callbacks" not in about["settings"]:
                about["settings"] = merge_settings(about["settings"], _unrecorded(folder))
            return cls(scores, **about)
        except (ValueError, KeyError, TypeError, AttributeError, yaml.YAMLError) as error:
            raise FsldepError(
                f"The scores in {folder} are damaged, or are not fsldep's ({error}). Move that "
                "folder away, or evaluate its space again."
            ) from error

    @classmethod
    def _bare(cls, scores: Scores, folder: Path) -> Self:
        """A run with nothing but metrics.json has no intervals, and is pooled with no other."""
        tests = [key.split("/") for key in scores if not key.startswith(("dev/", "coverage/"))]
        names = [key[0] for key in tests if len(key) > 2]
        about: dict[str, Any] = {"spelling": False, "settings": {}, "seed": None}
        methods = dict.fromkeys(names, about)
        manifest = folder / "space" / "space.json"
        model = read_json(manifest)["model"] if manifest.exists() else "unknown"
        return cls(scores, model, str(folder), str(folder), {"run": str(folder)}, methods)


def _unrecorded(folder: Path) -> dict[str, Any]:
    """What the first release left out of a record, from the run's config."""
    if not (path := folder / "config.yaml").exists():
        return {}
    config = yaml.safe_load(path.read_text(encoding="utf-8"))
    if "space" not in config:
        return unusual_settings(config)
    return {"benchmark_parser": parser} if (parser := config["data"].get("parser")) else {}
