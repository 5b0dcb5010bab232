"""`fsldep prepare`"""

from pathlib import Path

from omegaconf import DictConfig

from fsldep.apps.jobs import command
from fsldep.corpus.settings import DataSettings
from fsldep.corpus.statistics import describe_store
from fsldep.runtime.config import read_settings
from fsldep.runtime.corpus import CorpusPlan


@command("prepare")
def main(config: DictConfig, folder: Path) -> None:
    data = read_settings(config, DataSettings, "data")
    for name, value in describe_store(
        CorpusPlan(data).store(), data.min_count, data.lowercase
    ).items():
        print(f"{name + ':':<16}{value}")
