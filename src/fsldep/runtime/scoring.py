"""The methods and the benchmarks that a config chooses."""

import logging
from collections.abc import Collection, Sequence
from typing import Any

from omegaconf import DictConfig

from fsldep.errors import FsldepError, check_choice
from fsldep.evaluation.benchmarks import Benchmark
from fsldep.evaluation.suite import Suite
from fsldep.fewshot import FewShotMethod
from fsldep.runtime.config import build, list_chosen, read_settings, to_plain
from fsldep.runtime.settings import ScoringSettings

log = logging.getLogger(__name__)

_SHIPPED = {
    "dn": "DefinitionalNonce",
    "chimera": "Chimera",
    "crw": "ContextualRareWords",
    "similarity": "Similarity",
    "heldout": "HeldoutWords",
}
_TEST_KEYS = ("crw_sentences", "crw_dev_sentences", "crw_draws", "disguise")


def make_methods(
    config: DictConfig, parts: Collection[str], model: str, given: Sequence[FewShotMethod] = ()
) -> list[FewShotMethod]:
    """The chosen methods, for a space with these parts. `fewshot=all` takes those that fit."""
    methods = list(given)
    for name, node in () if given else list_chosen(config.fewshot).items():
        methods.append(method := build(node, FewShotMethod))
        method.name = method.name if method.learned else name
    if len({method.name for method in methods}) < len(methods):
        raise FsldepError("Two few-shot methods have one name. Give one of them its own `name`.")
    if config.fewshot.get("skip_unsupported"):
        methods = [method for method in methods if method.needs <= set(parts)] or methods
    for method in methods:
        method.check(parts, model)
    return methods


def _shipped_node(config: DictConfig, name: str) -> dict[str, Any]:
    """The config that conf/benchmark/NAME.yaml gives for one of the default benchmarks."""
    node = {"_target_": f"fsldep.evaluation.benchmarks.{_SHIPPED[name]}"}
    if name == "crw":
        node |= {k: config.evaluation[f"crw_{k}"] for k in ("sentences", "dev_sentences", "draws")}
    return node


def _nodes(config: DictConfig) -> dict[str, dict[str, Any]]:
    """evaluation.benchmarks may name some of ours that the group did not choose."""
    nodes = {name: _shipped_node(config, name) for name in _SHIPPED}
    nodes |= {name: to_plain(node) for name, node in list_chosen(config.benchmark).items()}
    names = read_settings(config, ScoringSettings, "evaluation").benchmarks
    return {name: nodes[check_choice("evaluation.benchmarks", name, nodes)] for name in names}


def make_suite(config: DictConfig) -> Suite:
    settings, nodes, benchmarks = (
        read_settings(config, ScoringSettings, "evaluation"),
        _nodes(config),
        [],
    )
    if left_out := list_chosen(config.benchmark).keys() - {*nodes, *_SHIPPED}:
        log.warning("evaluation.benchmarks leaves out %s.", ", ".join(sorted(left_out)))
    for name, node in nodes.items():
        benchmarks.append(benchmark := build(node, Benchmark))
        benchmark.name = name
    return Suite(benchmarks, test=settings.test, dev=settings.dev, disguise=settings.disguise)


def scoring_settings(config: DictConfig) -> dict[str, Any]:
    """What tells one way of scoring from another in a report."""
    own = {
        name: node
        for name, node in _nodes(config).items()
        if name not in _SHIPPED or node != _shipped_node(config, name)
    }
    return {"evaluation": {key: config.evaluation[key] for key in _TEST_KEYS}, "benchmark": own}
