"""Choose the devices that the config's `trainer` asks for, and explain any that cannot be used."""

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
from omegaconf import DictConfig

from fsldep.core import cuda
from fsldep.core.settings import Count, check_value
from fsldep.errors import FsldepError
from fsldep.runtime.config import to_plain
from fsldep.runtime.ranks import Ranks

log = logging.getLogger(__name__)

Devices = list[int] | int | str  # as in trainer.devices: their indices, their number, or "auto"


def local_devices(trainer_config: DictConfig, ranks: Ranks) -> list[torch.device]:
    """Check the config's `trainer`, and return the device of each rank on this node."""
    return _find_devices(to_plain(trainer_config), ranks)


def first_device(trainer_config: DictConfig) -> torch.device:
    """Check the config's `trainer`, and return the device for work that takes only one."""
    settings = to_plain(trainer_config)
    settings |= {"devices": keep_one_device(settings["devices"]), "num_nodes": None}
    return _find_devices(settings, Ranks())[0]


def _find_devices(settings: dict[str, Any], ranks: Ranks) -> list[torch.device]:
    """Ask a bare Trainer which devices these settings give, and refuse any that cannot be used."""
    for key, kind in [("max_epochs", Count), ("max_steps", int), ("log_every_n_steps", Count)]:
        check_value(f"trainer.{key}", settings[key], kind)  # Lightning checks the others
    accelerator, nodes = settings["accelerator"], settings["num_nodes"]
    if nodes not in (None, ranks.nodes):
        raise FsldepError(
            f"trainer.num_nodes is {nodes}, but the job has {ranks.nodes} node(s). "
            "Start it on several with torchrun or srun (see docs/scaling.md)."
        )
    if unknown := settings.keys() - {"_target_", *inspect.signature(Trainer).parameters}:
        raise FsldepError(f"Lightning's Trainer has no argument {min(map(str, unknown))}.")
    devices = choose_devices(settings["devices"], ranks)
    try:
        probe = Trainer(
            accelerator=choose_accelerator(accelerator),
            devices=devices,
            plugins=[LightningEnvironment()],
            barebones=True,
        )
    except (MisconfigurationException, ValueError, TypeError) as error:
        raise FsldepError(
            f"trainer.accelerator={accelerator} with trainer.devices={devices} cannot "
            f"run here, where PyTorch sees {torch.cuda.device_count()} GPU(s). "
            f"{unseen_cards() or error}"
        ) from error
    found = getattr(probe.strategy, "parallel_devices", None) or [probe.strategy.root_device]
    if found[0].type == "cuda" and (fault := cuda_fault([each.index for each in found])):
        raise FsldepError(f"{fault} To do without the GPU, add trainer=cpu.")
    if accelerator == "auto" and (unseen := unseen_cards()):
        _warn_once(unseen)
    return found


def choose_accelerator(setting: str) -> str:
    """Resolve `auto` to CUDA or the CPU. Lightning would take a Mac's GPU, where no kernel runs."""
    if setting != "auto":
        return setting
    return "cuda" if CUDAAccelerator.is_available() else "cpu"


def choose_devices(setting: Devices, ranks: Ranks) -> Devices:
    """Let a launcher's number of processes on each node override a number of devices."""
    if ranks.count == 1 or isinstance(setting, list):
        return setting
    return ranks.count // ranks.nodes


def keep_one_device(setting: Devices) -> Devices:
    return setting[:1] if isinstance(setting, list) else 1


def cuda_fault(indices: list[int]) -> str | None:
    """Say why PyTorch cannot use these GPUs, if so. It counts them even with too old a driver."""
    pytorch = f"PyTorch {torch.__version__}"
    with warnings.catch_warnings(action="ignore"):
        try:
            torch.cuda.init()
        except (RuntimeError, AssertionError) as error:
            cause = re.split(r"\.\s|\n", str(error))[0]
            return f"{pytorch} cannot start CUDA ({cause}). {cuda.advise_install()}"
        compiled = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
        for index in indices if compiled else ():  # which is empty for AMD's cards
            card = torch.cuda.get_device_capability(index)
            # Machine code runs within its major version, and intermediate code on any later card.
            if not any(
                (int(major), int(minor)) <= card and (kind == "compute" or int(major) == card[0])
                for kind, major, minor in compiled
            ):
                name = torch.cuda.get_device_name(index)
                return f"{pytorch} has no code for the {name}. {cuda.advise_install()}"
    return None


def unseen_cards() -> str | None:
    """Give a warning's text if PyTorch does not see this machine's GPU, and nobody hid it."""
    if torch.cuda.device_count() or "CUDA_VISIBLE_DEVICES" in os.environ or not cuda.list_cards():
        return None
    return f"PyTorch {torch.__version__} does not see this machine's GPU. {cuda.advise_install()}"


@cache
def _warn_once(message: str) -> None:
    log.warning("Running on the CPU. %s", message)
