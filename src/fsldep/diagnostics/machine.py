"""The devices, versions and folders that a run would use, and what to do about each problem."""

import os
import platform
import shutil
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import NamedTuple

import torch

from fsldep.core import cuda
from fsldep.core.files import read_json
from fsldep.core.settings import list_defaults
from fsldep.corpus.locations import cache_folder, find_supplied, is_offline
from fsldep.corpus.settings import DataSettings
from fsldep.errors import FsldepError
from fsldep.models import KernelModel
from fsldep.models.kernels.choice import choose_backend, triton_obstacle
from fsldep.models.kernels.trial import verdicts_folder
from fsldep.parsing.interface import find_parser
from fsldep.runtime.devices import cuda_fault, unseen_cards

_PACKAGES = "fsldep", "torch", "lightning", "triton", "numba", "numpy", "spacy", "hydra-core"
_DATA_SETS = "wiki38m", "dn", "chimera", "crw", "crw-dev", "similarity"
_LEAST_DISK, _LEAST_SHARED_MEMORY = 2e9, 0.5e9  # bytes, for wiki38m and for its loaders


class Finding(NamedTuple):
    topic: str
    fact: str
    advice: str | None = None  # only for a problem


def examine() -> Iterator[Finding]:
    yield Finding("Python", f"{platform.python_version()} on {platform.platform(terse=True)}")
    yield Finding("Packages", ", ".join(map(_installed, _PACKAGES)))
    yield Finding("CPU", f"{os.cpu_count()} cores, of which a run takes {torch.get_num_threads()}")
    yield from _devices()
    yield _parser()
    yield from _folders()


def _installed(package: str) -> str:
    try:
        return f"{package} {version(package)}"
    except PackageNotFoundError:
        return f"no {package}"


def _devices() -> Iterator[Finding]:
    count, cards = torch.cuda.device_count(), cuda.list_cards()
    for card in cards:
        about = f"{card.gigabytes:.0f} GB, capability {card.capability / 10}, driver {card.driver}"
        yield Finding("GPU", f"{card.name}, {about}")
    fault = cuda_fault([*range(count)]) if count else unseen_cards()
    build = f"for CUDA {torch.version.cuda}" if torch.version.cuda else "without CUDA"
    yield Finding("CUDA", f"PyTorch is built {build}, and sees {count} GPU(s)", fault)
    if torch.backends.mps.is_available():
        yield Finding(
            "MPS", "used only with trainer.accelerator=mps, as neither fast kernel runs there"
        )

    device, model = (
        torch.device("cuda" if count and not fault else "cpu"),
        list_defaults(KernelModel),
    )
    shapes = {name: model[name] for name in ("dim", "shared_negatives")}
    obstacle = device.type == "cuda" and triton_obstacle(**shapes)
    advice = f"The fastest back end {obstacle}." if obstacle else None
    yield Finding("Back end", f"{choose_backend('auto', device, **shapes)} on {device}", advice)
    for path in sorted(verdicts_folder().glob("*.json")):
        verdict = read_json(path)
        fault = verdict["fault"]
        fact = f"{verdict['kernel']} on {verdict['device']}: {fault or 'it agrees with autograd'}"
        yield Finding("Trial", fact, fault and f"Runs do without it. To try again, delete {path}")


def _parser() -> Finding:
    name = str(DataSettings.parser)
    try:
        return Finding("Parser", find_parser(name).identity())
    except FsldepError as error:
        return Finding("Parser", f"{name} is missing", str(error))


def _folders() -> Iterator[Finding]:
    cache = cache_folder().absolute()
    existing = next(folder for folder in (cache, *cache.parents) if folder.exists())
    free = shutil.disk_usage(existing).free
    usable = existing.is_dir() and os.access(existing, os.W_OK) and free > _LEAST_DISK
    advice = "Set FSLDEP_CACHE to a folder that you can write, with 2 GB free or more."
    yield Finding("Cache", f"{cache}, with {free / 1e9:.0f} GB free", None if usable else advice)
    try:
        found = [str(folder) for name in _DATA_SETS if (folder := find_supplied(name))]
    except FsldepError as error:
        yield Finding("Data", "FSLDEP_DATA is not a folder", str(error))
    else:
        yield Finding("Data", ", ".join(found) or "FSLDEP_DATA supplies none")
    yield Finding("Downloads", "off, by FSLDEP_OFFLINE" if is_offline() else f"go to {cache}")
    if (shared := Path("/dev/shm")).is_dir():
        size = shutil.disk_usage(shared).free
        advice = "Give Docker --shm-size=2g, or train with data.loaders=0."
        small = size < _LEAST_SHARED_MEMORY
        yield Finding(str(shared), f"{size / 1e9:.1f} GB free", advice if small else None)
