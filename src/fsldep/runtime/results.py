"""What a run leaves behind once it has its scores."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lightning.pytorch.loggers import Logger, WandbLogger
from omegaconf import DictConfig, OmegaConf

from fsldep.core.settings import describe_change, flatten_settings, merge_settings
from fsldep.errors import FsldepError
from fsldep.evaluation.record import Record, unusual_settings
from fsldep.evaluation.statistics import Scores
from fsldep.evaluation.suite import DEV
from fsldep.fewshot import FewShotMethod
from fsldep.fewshot.learned import LearnedMethod
from fsldep.runtime.config import CONFIG_ERRORS, to_plain
from fsldep.runtime.scoring import scoring_settings
from fsldep.space import VectorSpace

log = logging.getLogger(__name__)

_DATA_KEYS = ("builtin", "path", "lowercase", "min_count")


class Objective:
    """The score that a job hands to Hydra's sweeper."""

    def __init__(self, config: DictConfig, methods: Sequence[FewShotMethod]) -> None:
        self.key = config.objective
        starts = (*(f"{DEV}{method.name}/" for method in methods), f"{DEV}similarity/")
        if self.key is not None and not (
            str(self.key).startswith(starts) and config.evaluation.dev
        ):
            raise FsldepError(
                f"objective is {self.key!r}. Set it to a development score of a chosen method, "
                f"such as {starts[0]}mean, and keep evaluation.dev=true."
            )

    def read(self, scores: Scores) -> float | None:
        if self.key is None:
            return None
        if self.key not in scores:
            raise FsldepError(
                f"objective is {self.key!r}, which is not a key of metrics.json. Check its name, "
                "and that no benchmark was skipped."
            )
        return float(scores[self.key])


def background_settings(config: DictConfig) -> dict[str, Any]:
    """What tells one kind of space from another in a report. Seeds do not."""
    data = {key: config.data[key] for key in _DATA_KEYS}
    trainer = {key: config.trainer[key] for key in ("max_epochs", "max_steps")}
    start = to_plain(config.pretrained) if "pretrained" in config else {}
    usual = {"model": to_plain(config.model), "data": data, "trainer": trainer, "pretrained": start}
    return merge_settings(usual, unusual_settings(to_plain(config)))


def background_of(space: VectorSpace) -> dict[str, Any]:
    """From the run that trained a loaded space, if the space is still in that run's folder."""
    if space.folder and (path := space.folder.absolute().with_name("config.yaml")).is_file():
        try:
            config = OmegaConf.load(path)
            if isinstance(config, DictConfig) and {"model", "trainer"} <= config.keys():
                return background_settings(config)
        except (*CONFIG_ERRORS, OSError, ValueError, TypeError, LookupError):
            log.warning("%s is cut or damaged, so reports will lack the space's settings.", path)
    return {"space": space.fingerprint, "callbacks": {}}


def settings_of(method: FewShotMethod, config: DictConfig) -> dict[str, Any]:
    return (
        method.settings
        if isinstance(method, LearnedMethod)
        else to_plain(config.fewshot)[method.name]
    )


def changed_since(
    folder: Path,
    config: DictConfig,
    methods: Sequence[FewShotMethod],
    space: VectorSpace | None = None,
) -> str:
    """How these differ from what the finished run in a folder scored, if they do."""
    if not (folder / "bootstrap.safetensors").exists() or not (folder / "metrics.json").exists():
        return ""
    record = Record.load(folder)
    before = {name: about["settings"] for name, about in record.methods.items()}
    now = {method.name: settings_of(method, config) for method in methods}
    return describe_change(
        {"the space": record.space, "fewshot": sorted(before)}
        | flatten_settings(record.settings | {"fewshot": before}),
        {"the space": space.fingerprint if space else record.space, "fewshot": sorted(now)}
        | flatten_settings(scoring_settings(config) | {"fewshot": now}),
    )


def finish(
    config: DictConfig,
    folder: Path,
    scores: Scores,
    space: VectorSpace,
    methods: Sequence[FewShotMethod],
    background: dict[str, Any],
    loggers: Sequence[Logger],
    parser: str = "",
) -> None:
    """`parser` is the one that read the benchmarks."""
    settings = background | scoring_settings(config)
    settings |= {"benchmark_parser": parser} if parser not in ("", space.parser) else {}
    record = Record.of(scores, space, methods, settings, to_plain(config.fewshot))
    record.save(folder)
    for logger in loggers:
        if isinstance(logger, WandbLogger):
            from fsldep.report.publish import (  # which imports Matplotlib
                log_report,
                make_report,
            )

            log_report(logger.experiment, make_report([record], dev=not config.evaluation.test))
