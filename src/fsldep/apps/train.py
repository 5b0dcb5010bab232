"""`fsldep train`"""

from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig

from fsldep.apps.jobs import command
from fsldep.runtime.config import to_plain
from fsldep.runtime.training import train


@command("train")
def main(config: DictConfig, folder: Path) -> float | None:
    return train(config, folder, to_plain(HydraConfig.get().job_logging))
