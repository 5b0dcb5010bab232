"""Choose a PyTorch device and its precision, and do the additive methods' arithmetic on it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np
import torch
from numpy.typing import ArrayLike, DTypeLike
from torch import Tensor
from torch.nn.functional import embedding_bag

from fsldep.fewshot.arrays import NumpyArrays

_GPU_CHUNK = 2**19  # context words whose vectors are in a GPU's memory at once


@contextmanager
def use_tf32(device: object, allowed: bool = True) -> Iterator[None]:
    """Allow or forbid TF32, a CUDA GPU's fast matrix product that keeps 10 bits of each factor."""
    if not str(device).startswith("cuda"):
        yield
        return
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high" if allowed else "highest")
    try:
        yield
    finally:
        torch.set_float32_matmul_precision(before)


def find_usable_device() -> str:
    """Name the first CUDA GPU if PyTorch can compute on it, and else the CPU."""
    with suppress(RuntimeError):
        if torch.cuda.is_available() and torch.ones(1, device="cuda:0").item():
            return "cuda:0"
    return "cpu"


def has_bfloat16(device: object) -> bool:
    """Whether the device has hardware for bfloat16, which is several times as fast as float32."""
    if str(device).startswith("cuda"):
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return str(device) == "cpu" and torch.cpu._is_avx512_bf16_supported()


def choose_float64_device(device: object) -> str:
    """Name the device itself if it is a CUDA GPU, and else the CPU. A Mac's GPU has no float64."""
    return str(device) if str(device).startswith("cuda") else "cpu"


def to_tensor(device: object, array: ArrayLike, dtype: DTypeLike = np.float32) -> Tensor:
    """Put a NumPy array on a device. On the CPU, a writable array of that type is not copied."""
    return torch.from_numpy(np.require(array, dtype, ["C", "W"])).to(str(device))


class TorchArrays(NumpyArrays):
    """The operations of `NumpyArrays`, on a PyTorch device."""

    def __init__(self, device: str) -> None:
        self.device = device
        self.chunk = NumpyArrays.chunk if device == "cpu" else _GPU_CHUNK

    def put(self, array: np.ndarray) -> Tensor:
        return to_tensor(self.device, array)

    def get(self, array: Tensor) -> np.ndarray:
        return array.cpu().numpy()

    def take(self, table: Tensor, rows: np.ndarray) -> Tensor:
        return table.index_select(0, to_tensor(self.device, rows, np.int64))

    def measure_lengths(self, vectors: Tensor) -> Tensor:
        return vectors.norm(dim=1)

    def multiply(self, left: Tensor, right: Tensor, out: Tensor) -> None:
        torch.mm(left, right, out=out)

    def sum_runs(
        self, table: Tensor, rows: np.ndarray, weights: Tensor, sizes: np.ndarray
    ) -> Tensor:
        ids = to_tensor(self.device, rows, np.int64)
        starts = to_tensor(self.device, sizes.cumsum() - sizes, np.int64)
        return embedding_bag(ids, table, starts, mode="sum", per_sample_weights=weights)
