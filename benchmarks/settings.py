"""The product's own config, on wiki38m, with the overrides on the command line."""

import sys

from hydra import compose, initialize_config_module
from omegaconf import DictConfig


def settings(model: str) -> DictConfig:
    with initialize_config_module("fsldep.conf", version_base="1.3"):
        return compose("train", [f"model={model}", "data=wiki38m", *sys.argv[1:]])
