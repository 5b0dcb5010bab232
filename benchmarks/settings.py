"""The product's own config, on wiki38m, with the overrides on the command line."""

import sys

import numpy as np
from hydra import compose, initialize_config_module
from omegaconf import DictConfig

from fsldep.corpus.settings import DataSettings
from fsldep.corpus.training import TrainingCorpus
from fsldep.evaluation.benchmarks import Similarity, Split
from fsldep.parsing.interface import find_parser
from fsldep.runtime.config import read_settings
from fsldep.runtime.corpus import CorpusPlan
from fsldep.space import VectorSpace


def corpus_of(config: DictConfig) -> TrainingCorpus:
    plan = CorpusPlan(read_settings(config, DataSettings, "data"))
    return plan.for_training(plan.store())


def similarities(corpus: TrainingCorpus, vectors: np.ndarray) -> dict[str, float]:
    """SimLex-999 and MEN for some vectors of the corpus's words."""
    test, about = Similarity(), dict.fromkeys(["model", "parser", "language", "corpus"], "")
    test.load(Split(corpus.vocabulary, find_parser(corpus.store.parser), corpus.heldout))
    space = VectorSpace(vocabulary=corpus.vocabulary, vectors=vectors, labels=[], **about)
    return {
        key.removeprefix("similarity/"): score for key, score in test.score_space(space).items()
    }


def settings(model: str) -> DictConfig:
    with initialize_config_module("fsldep.conf", version_base="1.3"):
        return compose("train", [f"model={model}", "data=wiki38m", *sys.argv[1:]])
