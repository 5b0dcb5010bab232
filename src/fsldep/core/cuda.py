"""NVIDIA's cards and driver, and which build of PyTorch suits them. None of this needs PyTorch."""

import platform
from importlib.metadata import version
from typing import NamedTuple

import pynvml

# PyTorch's builds, the preferred one first: the least driver by NVIDIA's compatibility guide, and
# the least and the greatest compute capability by PyTorch's table of releases.
_BUILDS = {"13.0": (580, 75, 129), "12.6": (525, 50, 99), "12.9": (525, 75, 129)}


class Card(NamedTuple):
    name: str
    capability: int  # 70 for a V100, and 90 for an H100
    gigabytes: float
    driver: str


def list_cards() -> list[Card]:
    """What the driver sees, whether or not PyTorch can use it."""
    try:
        pynvml.nvmlInit()
        found, driver = [], pynvml.nvmlSystemGetDriverVersion()
        for handle in map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount())):
            major, minor = pynvml.nvmlDeviceGetCudaComputeCapability(handle)
            found.append(
                Card(pynvml.nvmlDeviceGetName(handle), 10 * major + minor, _memory(handle), driver)
            )
    except pynvml.NVMLError:
        return []
    return found


def _memory(handle: object) -> float:
    try:
        return pynvml.nvmlDeviceGetMemoryInfo(handle).total / 1e9
    except pynvml.NVMLError:  # as within a MIG slice
        return 0


def choose_build(found: list[Card]) -> str | None:
    for build, (driver, least, greatest) in _BUILDS.items():
        if all(
            int(card.driver.partition(".")[0]) >= driver and least <= card.capability <= greatest
            for card in found
        ):
            return build
    return None


def advise_install() -> str:
    """How to get a PyTorch that runs on this machine's cards."""
    if not (found := list_cards()):
        return "NVIDIA's driver sees no GPU. Check `nvidia-smi`."
    about = f"{found[0].name} with driver {found[0].driver}"
    if not (build := choose_build(found)):
        return f"No build of PyTorch suits the {about}. It needs driver 525 and capability 5.0."
    command = (
        f"uv pip install --reinstall-package torch --torch-backend=cu{build.replace('.', '')} "
        f"torch=={version('torch').partition('+')[0]}"
    )
    make = "" if platform.system() == "Windows" else f", or `make setup CUDA={build}`"
    return f"For the {about}, run `pip install uv` and `{command}`{make}."


def cupy_package() -> str:
    """The CuPy, for spaCy, that shares the installed PyTorch's CUDA libraries."""
    build = version("torch").partition("+cu")[2] or choose_build(list_cards()) or "13"
    return f"cupy-cuda{build[:2]}x"
