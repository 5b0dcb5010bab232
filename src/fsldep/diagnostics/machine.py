"""Describe the devices, versions and folders that a run would use, and advise on each problem."""

import os
import platform
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import torch

from fsldep.core import cuda
from fsldep.core.files import read_json
from fsldep.core.locations import cache_folder, find_supplied, is_offline
from fsldep.core.settings import list_defaults
from fsldep.errors import FsldepError
from fsldep.models import KernelModel
from fsldep.models.kernels.choice import choose_backend, find_triton_obstacle
from fsldep.models.kernels.trial import find_version, locate_verdicts, read_verdict
from fsldep.parsing.interface import find_parser
from fsldep.parsing.locations import SPACY_ENGLISH
from fsldep.runtime.devices import cuda_fault, unseen_cards

_PACKAGES = "fsldep", "torch", "lightning", "triton", "numba", "numpy", "spacy", "hydra-core"
_DATA_SETS = "wiki38m", "dn", "chimera", "crw", "crw-dev", "similarity"
_LEAST_DISK = 2e9  # bytes, which the built-in corpus wiki38m needs
_LEAST_SHARED_MEMORY = 0.5e9  # bytes, through which loader processes hand over their batches


class Finding(NamedTuple):
    """One line of what `fsldep doctor` prints."""

    topic: str
    fact: str
    advice: str | None = None  # only for a problem


def examine() -> Iterator[Finding]:
    """Examine this machine, and yield one finding at a time."""
    yield Finding("Python", f"{platform.python_version()} on {platform.platform(terse=True)}")
    yield Finding("Packages", ", ".join(map(_describe_package, _PACKAGES)))
    yield Finding("CPU", f"{os.cpu_count()} cores, of which a run takes {torch.get_num_threads()}")
    yield from _examine_devices()
    yield from _examine_trials()
    yield _examine_parser()
    yield from _examine_folders()


def _describe_package(package: str) -> str:
    version = find_version(package)
    return f"{package} {version}" if version else f"no {package}"


def _examine_devices() -> Iterator[Finding]:
    """Report the GPUs, and the back end that would train a model with the default settings."""
    count = torch.cuda.device_count()
    for card in cuda.list_cards():
        about = f"{card.gigabytes:.0f} GB, capability {card.capability / 10}, driver {card.driver}"
        yield Finding("GPU", f"{card.name}, {about}")
    # Why PyTorch cannot use the GPUs that it sees, or why it sees none of the driver's.
    fault = cuda_fault([*range(count)]) if count else unseen_cards()
    build = f"for CUDA {torch.version.cuda}" if torch.version.cuda else "without CUDA"
    yield Finding("CUDA", f"PyTorch is built {build}, and sees {count} GPU(s)", fault)
    if torch.backends.mps.is_available():
        yield Finding(
            "MPS", "used only with trainer.accelerator=mps, as neither fast kernel runs there"
        )

    device = torch.device("cuda" if count and not fault else "cpu")
    defaults = list_defaults(KernelModel)
    shapes = {name: defaults[name] for name in ("dim", "shared_negatives")}
    obstacle = find_triton_obstacle(**shapes) if device.type == "cuda" else None
    advice = f"The fastest back end {obstacle}." if obstacle else None
    yield Finding("Back end", f"{choose_backend('auto', device, **shapes)} on {device}", advice)


def _examine_trials() -> Iterator[Finding]:
    """Report the results that runs have cached from comparing their GPU kernels with autograd."""
    for path in sorted(locate_verdicts().glob("*.json")):
        verdict = read_json(path)
        fault = verdict["fault"]
        fact = f"{verdict['kernel']} on {verdict['device']}: {fault or 'it agrees with autograd'}"
        remedy = "Mend that cause, and the next run will try it again."
        if read_verdict(path).is_final:
            remedy = f"To try again, delete {path}"
        yield Finding("Trial", fact, fault and f"Runs do without it. {remedy}")


def _examine_parser() -> Finding:
    """Report whether spaCy's parser is installed, which wiki38m and others' vectors need."""
    try:
        return Finding("Parser", find_parser(SPACY_ENGLISH).identity())
    except FsldepError as error:
        return Finding("Parser", f"{SPACY_ENGLISH} is missing", str(error))


def _examine_folders() -> Iterator[Finding]:
    """Report the cache, the supplied data sets, downloads and shared memory."""
    cache = cache_folder().absolute()
    existing = next(folder for folder in (cache, *cache.parents) if folder.exists())
    free = shutil.disk_usage(existing).free
    usable = existing.is_dir() and os.access(existing, os.W_OK) and free > _LEAST_DISK
    advice = "Set FSLDEP_CACHE to a folder that you can write, with 2 GB free or more."
    yield Finding("Cache", f"{cache}, with {free / 1e9:.0f} GB free", None if usable else advice)
    try:
        found = [str(folder) for folder in map(find_supplied, _DATA_SETS) if folder]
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
