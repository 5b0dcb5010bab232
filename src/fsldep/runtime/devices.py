"""Choose a run's devices, and refuse a GPU that the installed PyTorch cannot use."""

import inspect
import logging
import os
import re
import warnings
from functools import cache
from typing import Any

import torch
from lightning import Trainer
from lightning.pytorch.accelerators import CUDAAccelerator
from lightning.pytorch.plugins.environments import LightningEnvironment
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from omegaconf import DictConfig, OmegaConf

from fsldep.core import cuda
from fsldep.core.settings import Count, check_value
from fsldep.errors import FsldepError
from fsldep.runtime.config import to_plain
from fsldep.runtime.ranks import Ranks

log = logging.getLogger(__name__)


def accelerator_for(setting: Any) -> Any:
    """Lightning's `auto` would take a Mac's GPU, where neither fast kernel runs."""
    if setting != "auto":
        return setting
    return "cuda" if CUDAAccelerator.is_available() else "cpu"


def cuda_fault(indices: list[int]) -> str | None:
    """Why PyTorch cannot use these cards. It counts them even if their driver is too old."""
    build = f"PyTorch {torch.__version__}"
    with warnings.catch_warnings(action="ignore"):
        try:
            torch.cuda.init()
        except (RuntimeError, AssertionError) as error:
            cause = re.split(r"\.\s|\n", str(error))[0]
            return f"{build} cannot start CUDA ({cause}). {cuda.advise_install()}"
        compiled = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
        for index in indices if compiled else ():  # which is empty for AMD's cards
            card = torch.cuda.get_device_capability(index)
            # Machine code runs within its major version, and intermediate code on any later card.
            if not any(
                (int(major), int(minor)) <= card and (kind == "compute" or int(major) == card[0])
                for kind, major, minor in compiled
            ):
                name = torch.cuda.get_device_name(index)
                return f"{build} has no code for the {name}. {cuda.advise_install()}"
    return None


def unseen_cards() -> str | None:
    """Says so if the machine has a GPU that PyTorch does not see, and that nobody has hidden."""
    if torch.cuda.device_count() or "CUDA_VISIBLE_DEVICES" in os.environ or not cuda.list_cards():
        return None
    return f"PyTorch {torch.__version__} does not see this machine's GPU. {cuda.advise_install()}"


@cache
def _warn_once(message: str) -> None:
    log.warning("Running on the CPU. %s", message)


def local_devices(settings: DictConfig, ranks: Ranks) -> list[torch.device]:
    """This node's device for each rank. A launcher's number of processes overrides the config's."""
    for key, kind in [("max_epochs", Count), ("max_steps", int), ("log_every_n_steps", Count)]:
        check_value(f"trainer.{key}", settings[key], kind)  # Lightning checks the others
    if settings.num_nodes not in (None, ranks.nodes):
        raise FsldepError(
            f"trainer.num_nodes is {settings.num_nodes}, but the job has {ranks.nodes} node(s). "
            "Start it on several with torchrun or srun (see docs/scaling.md)."
        )
    if unknown := settings.keys() - {"_target_", *inspect.signature(Trainer).parameters}:
        raise FsldepError(f"Lightning's Trainer has no argument {min(map(str, unknown))}.")
    devices = devices_setting(settings, ranks)
    try:
        probe = Trainer(
            accelerator=accelerator_for(settings.accelerator),
            devices=devices,
            plugins=[LightningEnvironment()],
            barebones=True,
        )
    except (MisconfigurationException, ValueError, TypeError) as error:
        raise FsldepError(
            f"trainer.accelerator={settings.accelerator} with trainer.devices={devices} cannot "
            f"run here, where PyTorch sees {torch.cuda.device_count()} GPU(s). "
            f"{unseen_cards() or error}"
        ) from error
    found = getattr(probe.strategy, "parallel_devices", None) or [probe.strategy.root_device]
    if found[0].type == "cuda" and (fault := cuda_fault([each.index for each in found])):
        raise FsldepError(f"{fault} To do without the GPU, add trainer=cpu.")
    if settings.accelerator == "auto" and (unseen := unseen_cards()):
        _warn_once(unseen)
    return found


def first_device(settings: DictConfig) -> torch.device:
    """For work that takes only one."""
    devices = settings.devices[:1] if OmegaConf.is_list(settings.devices) else 1
    single: Any = OmegaConf.merge(to_plain(settings), {"devices": devices, "num_nodes": None})
    return local_devices(single, Ranks(LightningEnvironment()))[0]


def devices_setting(settings: DictConfig, ranks: Ranks) -> Any:
    devices = to_plain(settings)["devices"]
    return devices if ranks.count == 1 or isinstance(devices, list) else ranks.count // ranks.nodes
