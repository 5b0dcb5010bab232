"""Offer Hydra the defaults that stand in fsldep's classes, so that no YAML file repeats them.

Each class becomes an option of the config group `from_class`. A YAML file gets a key for each of
the class's settings, which the command line can then override, by including that option:

    defaults:
      - /from_class/SkipGram@_here_
"""

import pkgutil

from hydra.core.config_store import ConfigStore

from fsldep import models
from fsldep.core.settings import list_defaults
from fsldep.corpus.settings import DataSettings
from fsldep.evaluation import benchmarks
from fsldep.fewshot.learned.method import Schedule
from fsldep.fewshot.registry import METHODS
from fsldep.runtime.settings import EvaluateSettings, ParserSettings, TrainSettings


def register_defaults() -> None:
    """Fill the group `from_class`. Importing the package of configs calls this."""
    classes = [
        *(models.KernelModel, models.SkipGram, models.DependencySkipGram),
        *(models.DependencyMatrix, models.Joint),
        *(pkgutil.resolve_name(path) for path in METHODS.values()),
        *(benchmarks.Definitions, benchmarks.WordPairs, benchmarks.WordUsageGraphs),
        *(Schedule, DataSettings, TrainSettings, EvaluateSettings, ParserSettings),
    ]
    for each in classes:
        defaults = list_defaults(each)
        if not defaults.get("name"):  # a method is then named by its kind
            defaults.pop("name", None)
        ConfigStore.instance().store(each.__name__, defaults, group="from_class")
