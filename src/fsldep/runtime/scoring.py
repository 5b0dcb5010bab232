"""What a run scores, which its config chooses, and what it records and prints at its end."""

import logging
import shlex
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, cast

from lightning.pytorch.loggers import Logger, WandbLogger
from omegaconf import DictConfig, OmegaConf

from fsldep.core.files import read_json
from fsldep.core.settings import describe_change, flatten_settings, list_defaults
from fsldep.errors import FsldepError, check_choice
from fsldep.evaluation import benchmarks, predictions
from fsldep.evaluation.record import Record, describe_training, list_settings
from fsldep.evaluation.statistics import Scores
from fsldep.evaluation.suite import DEV, Suite
from fsldep.fewshot import FewShotMethod
from fsldep.fewshot.learned import LearnedMethod
from fsldep.fewshot.registry import choose_default_method, find_method, restore_method
from fsldep.inference.infer import infer_all
from fsldep.report.output import render_csv, write_output
from fsldep.report.scores import print_results
from fsldep.runtime.config import CONFIG_ERRORS, build, list_chosen, read_settings, to_plain
from fsldep.runtime.loggers import log_space
from fsldep.runtime.settings import EvaluateSettings, ScoringSettings, TrainSettings
from fsldep.space import VectorSpace, load
from fsldep.space.ready import is_ready
from fsldep.uses.names import MADE_UP_NOUN
from fsldep.uses.requests import Request

log = logging.getLogger(__name__)

# The keys under `evaluation` that change what a score means.
_RECORDED_KEYS = ("crw_sentences", "crw_dev_sentences", "crw_draws", "disguise")


def make_methods(
    config: DictConfig,
    parts: Collection[str],
    model: str,
    language: str,
    given: Sequence[FewShotMethod] = (),
) -> list[FewShotMethod]:
    """Build the chosen methods, unless some are `given`, for a space with these parts and language.

    `fewshot=all` leaves out those that need a part which the space lacks.
    """
    methods = list(given)
    if not given:
        for name, node in list_chosen(config.fewshot).items():
            method = build(node, FewShotMethod)
            if not method.learned:  # a learned method has `name` among its settings
                method.name = name
            methods.append(method)
    if len({method.name for method in methods}) < len(methods):
        raise FsldepError("Two few-shot methods have one name. Give one of them its own `name`.")
    if config.fewshot.get("skip_unsupported"):
        methods = [method for method in methods if method.needs <= set(parts)] or methods
    for method in methods:
        method.check(parts, model)
        method.choose_language(language)
    return methods


def has_same_fit(
    space: VectorSpace, method: LearnedMethod, seed: int | None, corpus: str = ""
) -> bool:
    """Whether the space holds a fit of the method with these settings, seed and corpus.

    With no seed or no corpus, any will do. A setting that is newer than the fit counts only if it
    is not at its default, and a fit that comes with fsldep also stands for the defaults.
    """
    if method.name not in space.fits:
        return False
    fitted = method.get_fit(space)
    wanted, stored = flatten_settings(method.settings), flatten_settings(fitted.settings)
    defaults = flatten_settings(list_defaults(type(method)))
    implied = {key: value for key, value in defaults.items() if key in wanted}
    if not is_ready(space, method.name):
        implied |= stored
    same_corpus = corpus in ("", fitted.corpus or space.corpus)
    return wanted in (stored, implied) and same_corpus and seed in (None, fitted.seed)


def adopt_stored_settings(space: VectorSpace, method: LearnedMethod) -> LearnedMethod:
    """Return the method with the exact settings of the space's fit of it."""
    if method.settings == space.fits[method.name].settings:
        return method
    return cast(LearnedMethod, restore_method(space, method.name).to(method.device))


def make_suite(config: DictConfig) -> Suite:
    """Build the benchmarks that evaluation.benchmarks lists."""
    settings = read_settings(config, ScoringSettings, "evaluation")
    nodes = _list_benchmarks(config, settings)
    left_out = list_chosen(config.benchmark).keys() - {*nodes, *list_standard_benchmarks(settings)}
    if left_out:
        log.warning("evaluation.benchmarks leaves out %s.", ", ".join(sorted(left_out)))
    chosen = []
    for name, node in nodes.items():
        benchmark = build(node, benchmarks.Benchmark)
        benchmark.name = name
        chosen.append(benchmark)
    return Suite(chosen, test=settings.test, dev=settings.dev, disguise=settings.disguise)


def list_standard_benchmarks(settings: ScoringSettings) -> dict[str, dict[str, Any]]:
    """Give the configs of the benchmarks that run by default, as conf/benchmark has them.

    evaluation.benchmarks may name these even if the group `benchmark` did not choose them.
    """
    classes = [
        benchmarks.DefinitionalNonce,
        benchmarks.Chimera,
        benchmarks.ContextualRareWords,
        benchmarks.Similarity,
        benchmarks.HeldoutWords,
    ]
    nodes: dict[str, dict[str, Any]] = {
        each.name: {"_target_": f"{benchmarks.__name__}.{each.__name__}"} for each in classes
    }
    nodes["crw"] |= {
        "sentences": settings.crw_sentences,
        "dev_sentences": settings.crw_dev_sentences,
        "draws": settings.crw_draws,
    }
    nodes["heldout"]["reparse"] = False
    return nodes


def _list_benchmarks(config: DictConfig, settings: ScoringSettings) -> dict[str, dict[str, Any]]:
    """Give the config of each benchmark that runs, by name."""
    known = list_standard_benchmarks(settings)
    known |= {name: to_plain(node) for name, node in list_chosen(config.benchmark).items()}
    names = [check_choice("evaluation.benchmarks", name, known) for name in settings.benchmarks]
    return {name: known[name] for name in names}


def check_objective(
    settings: TrainSettings | EvaluateSettings, methods: Sequence[FewShotMethod]
) -> None:
    """Refuse an objective for Hydra's sweeper that cannot be a development score of this run."""
    key = settings.objective
    starts = (*(f"{DEV}{method.name}/" for method in methods), f"{DEV}similarity/")
    if key is not None and not (key.startswith(starts) and settings.evaluation.dev):
        raise FsldepError(
            f"objective is {key!r}. Set it to a development score of a chosen method, such as "
            f"{starts[0]}mean, and keep evaluation.dev=true."
        )


def read_objective(key: str | None, folder: Path) -> float | None:
    """Read the score that a job hands to Hydra's sweeper, from its finished run."""
    if key is None:
        return None
    scores = read_json(folder / "metrics.json")
    if key not in scores:
        raise FsldepError(
            f"objective is {key!r}, which is not a key of metrics.json. Check its name, and that "
            "no benchmark was skipped."
        )
    return float(scores[key])


def describe_scoring(config: DictConfig) -> dict[str, Any]:
    """Pick the settings that tell one way of scoring from another in a report."""
    settings = read_settings(config, ScoringSettings, "evaluation")
    standard, nodes = list_standard_benchmarks(settings), _list_benchmarks(config, settings)
    return {
        "evaluation": {key: getattr(settings, key) for key in _RECORDED_KEYS},
        "benchmark": {name: node for name, node in nodes.items() if node != standard.get(name)},
    }


def describe_methods(
    config: DictConfig, methods: Sequence[FewShotMethod], space: VectorSpace
) -> dict[str, Any]:
    """Give each method's settings in a space, by its name."""
    nodes = to_plain(config.fewshot)
    return {method.name: list_settings(method, space, nodes) for method in methods}


def describe_background(space: VectorSpace) -> dict[str, Any]:
    """Say how a loaded space was trained, if it is still in its run's folder, or else name it."""
    if space.folder and (path := space.folder.absolute().with_name("config.yaml")).is_file():
        try:
            config = OmegaConf.load(path)
            if isinstance(config, DictConfig) and {"model", "trainer"} <= config.keys():
                return describe_training(to_plain(config))
        except (*CONFIG_ERRORS, OSError, ValueError, TypeError, LookupError, AttributeError):
            log.warning("%s is cut or damaged, so reports will lack the space's settings.", path)
    return {"space": space.fingerprint, "callbacks": {}}


def describe_scoring_change(
    folder: Path, config: DictConfig, methods: Sequence[FewShotMethod]
) -> str:
    """Say how the methods or benchmarks differ from those of a finished run, or return ""."""
    if not (folder / "bootstrap.safetensors").exists() or not (folder / "space").exists():
        return ""
    record = Record.load(folder)
    before = {name: about["settings"] for name, about in record.methods.items()}
    now = describe_methods(config, methods, load(folder, check=False))
    return describe_change(
        {"fewshot": sorted(before)} | flatten_settings(record.settings | {"fewshot": before}),
        {"fewshot": sorted(now)} | flatten_settings(describe_scoring(config) | {"fewshot": now}),
    )


def save_scores(
    config: DictConfig,
    folder: Path,
    scores: Scores,
    space: VectorSpace,
    methods: Sequence[FewShotMethod],
    suite: Suite,
    background: dict[str, Any],
    loggers: Sequence[Logger],
) -> None:
    """Finish a run: write its predictions and its record, and send both to W&B if it logs there.

    `background` has the record's settings besides those of `describe_scoring`.
    """
    tables = suite.list_predictions(space, methods)
    for name, rows in tables.items():
        content = render_csv(rows[0], (row.values() for row in rows))
        write_output(folder / predictions.FOLDER / f"{name}.csv", content)
    settings = background | describe_scoring(config)
    record = Record.of(scores, space, methods, settings, to_plain(config.fewshot), folder)
    record.save()
    for logger in loggers:
        if isinstance(logger, WandbLogger):
            from fsldep.report.runs import log_report, make_report  # which are slow to import

            for name, rows in tables.items():
                cells = [list(row.values()) for row in rows]
                logger.log_table(f"{predictions.FOLDER}/{name}", list(rows[0]), cells)
            log_report(logger.experiment, make_report([record], dev=not config.evaluation.test))
            if config.logger.get("log_space"):
                log_space(logger, space)


def show_scores(scores: Scores, methods: Sequence[FewShotMethod], folder: Path) -> None:
    """Print a run's scores, and add them to its run.log."""
    print_results(scores, methods)
    with (folder / "run.log").open("a", encoding="utf-8") as file:
        print_results(scores, methods, file)


def print_next_steps(settings: TrainSettings, space: VectorSpace, folder: Path) -> None:
    """Say where a trained space is, show the setting `example`, and suggest a command to try."""
    print(f"The space and metrics.json are in {folder}")
    data = settings.data
    if settings.example:
        method = find_method(choose_default_method(space), space)
        (result,) = infer_all(space, [Request(MADE_UP_NOUN, settings.example)], method)
        print(f"\nA new word: {settings.example}")
        if result.vector is None:
            print(f"  {result.message}")
        else:
            print(f"  is most like: {', '.join(word for word, _ in result.neighbours(8))}")
            print(f"  by {result.description}")
        command = ["fsldep", "infer", str(folder), "wug", "The wug pecked at seeds and flew off."]
        print(f"Next, try a word of your own:\n  {shlex.join(command)}")
    elif data.builtin == "sample" and not (data.path or data.dataset):
        print("That was a small sample. For a real corpus, run one of:")
        print("  python train.py model=depmatrix data=wiki38m")
        print("  python train.py model=depmatrix data=files data.path=FILE_OR_FOLDER")
