"""List NVIDIA's cards, and say which build of PyTorch suits them, without importing PyTorch."""

import platform
from importlib.metadata import version
from typing import NamedTuple

import pynvml

# PyTorch's CUDA builds, the preferred one first. Each has its oldest driver, by NVIDIA's
# compatibility guide, and its lowest and highest compute capability, by PyTorch's releases.
_BUILDS = {"13.0": (580, 75, 129), "12.6": (525, 50, 99), "12.9": (525, 75, 129)}


class Card(NamedTuple):
    """One of the machine's GPUs."""

    name: str
    capability: int  # 70 for a V100, and 90 for an H100
    gigabytes: float
    driver: str  # its version, such as 580.65.06


def list_cards() -> list[Card]:
    """List the GPUs that the driver sees, whether or not PyTorch can use them."""
    try:
        pynvml.nvmlInit()
        driver = pynvml.nvmlSystemGetDriverVersion()
        found = []
        for handle in map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount())):
            major, minor = pynvml.nvmlDeviceGetCudaComputeCapability(handle)
            name = pynvml.nvmlDeviceGetName(handle)
            found.append(Card(name, 10 * major + minor, _read_gigabytes(handle), driver))
    except pynvml.NVMLError:
        return []
    return found


def _read_gigabytes(handle: object) -> float:
    try:
        return pynvml.nvmlDeviceGetMemoryInfo(handle).total / 1e9
    except pynvml.NVMLError:  # as within a MIG slice
        return 0


def choose_build(found: list[Card]) -> str | None:
    """Choose the CUDA version of a PyTorch that runs on all these cards, or None if none does."""
    for build, (driver, lowest, highest) in _BUILDS.items():
        if all(
            int(card.driver.partition(".")[0]) >= driver and lowest <= card.capability <= highest
            for card in found
        ):
            return build
    return None


def advise_install() -> str:
    """Tell the user how to install a PyTorch that runs on this machine's cards."""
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


def choose_cupy_package() -> str:
    """Name the CuPy package, for spaCy, that shares the installed PyTorch's CUDA libraries."""
    build = version("torch").partition("+cu")[2] or choose_build(list_cards()) or "13"
    return f"cupy-cuda{build[:2]}x"
