"""Replay a kernel's steps as a CUDA graph, so that the host makes one call for several steps."""

from collections.abc import Callable

import torch
from torch import Tensor

from fsldep.models.feed.base import Batch
from fsldep.models.kernels.base import Kernel, Tables

STEPS_PER_GRAPH = 8  # the last replay for a batch is padded with empty tiles
_HEADROOM = 1.25  # the buffers' size over the first batch's, as later ones may be larger

Capture = Callable[[Callable[[], None], torch.device], Callable[[], None]]


def capture_cuda_graph(work: Callable[[], None], device: torch.device) -> Callable[[], None]:
    """Record `work` as a CUDA graph, and return the function that replays it.

    It is run once beforehand, which compiles it and makes its lasting buffers.
    """
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(device)
    stream.wait_stream(torch.cuda.current_stream(device))
    with torch.cuda.stream(stream):
        work()
        # Other threads go on using CUDA meanwhile, as NCCL's and the loader's do.
        with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
            work()
    return graph.replay


class GraphedKernel:
    """A `Kernel` that gives the result of another one, by replaying its steps as a CUDA graph.

    A graph has fixed shapes and addresses. So each batch is copied into lasting buffers, and each
    replay moves a cursor through their tiles.

    Args:
        kernel: The kernel whose steps are recorded.
        batch_size: The triples in one of its Adagrad steps.
        capture: A stand-in for `capture_cuda_graph`, to test or time this without a GPU.
    """

    def __init__(self, kernel: Kernel, batch_size: int, capture: Capture | None = None) -> None:
        self.kernel = kernel
        self.batch_size = batch_size
        self.capture = capture or capture_cuda_graph
        self._recorded_for: tuple[object, ...] | None = None

    def __call__(self, tables: Tables, batch: Batch, negatives: int) -> Tensor:
        tiles, triples = len(batch.starts), len(batch.targets)
        weights = [(table.weight.data_ptr(), table.rate) for table in tables.distinct()]
        fixed_in_graph = (weights, negatives, batch.tile_size, batch.negatives.shape[1])
        if (
            fixed_in_graph != self._recorded_for
            or tiles > len(self._buffers.starts)
            or triples > len(self._buffers.targets)
        ):
            self._record(tables, batch, negatives)
            self._recorded_for = fixed_in_graph
        for buffer, values in zip(self._buffers.tensors(), batch.tensors(), strict=True):
            buffer[: len(values)].copy_(values)
        self._buffers.sizes[tiles:].zero_()
        self._cursor.zero_()
        self._loss.zero_()
        for _ in range(0, tiles, self._tiles_per_replay):
            self._replay()
        return self._loss.clone()

    def drop_recording(self) -> None:
        """Make the next call record the graph again."""
        self._recorded_for = None

    def _record(self, tables: Tables, batch: Batch, negatives: int) -> None:
        """Make buffers that hold this batch, and record the graph that trains on them.

        All their tiles are empty meanwhile, so the tables do not change.
        """
        device = batch.targets.device
        per_replay = STEPS_PER_GRAPH * max(1, self.batch_size // batch.tile_size)
        triples = int(_HEADROOM * len(batch.targets)) + 1
        # A whole number of replays: rounded up, and one more to spare.
        tiles = (int(_HEADROOM * len(batch.starts)) // per_replay + 2) * per_replay

        def zeros(*shape: int) -> Tensor:
            return torch.zeros(shape, dtype=torch.int32, device=device)

        self._buffers = buffers = Batch(
            targets=zeros(triples),
            contexts=zeros(triples),
            starts=zeros(tiles),
            sizes=zeros(tiles),
            labels=zeros(tiles),
            negatives=zeros(tiles, batch.negatives.shape[1]),
            tile_size=batch.tile_size,
        )
        self._cursor = cursor = torch.zeros((), dtype=torch.int64, device=device)
        self._loss = loss = torch.zeros((), device=device)
        self._tiles_per_replay = per_replay

        def train_next_tiles() -> None:
            chosen = torch.arange(per_replay, device=device) + cursor
            loss.add_(self.kernel(tables, buffers.select_tiles(chosen), negatives))
            cursor.add_(per_replay)

        self._replay = self.capture(train_next_tiles, device)
