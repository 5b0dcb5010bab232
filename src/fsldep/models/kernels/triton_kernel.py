"""The training step on a GPU: the host's side, which queues the programs in `triton_tiles`."""

from dataclasses import dataclass, field

import torch
from torch import Tensor
from triton import cdiv, next_power_of_2

from fsldep.models.feed.base import Batch
from fsldep.models.kernels import triton_tiles
from fsldep.models.kernels.base import PROGRAM_SHAPES, ProgramShape, Table, Tables

_SMALLEST_SIDE = 16  # of a matrix that tl.dot takes
_MATRIX_BLOCK = 1024  # entries of the dependency matrices that one program updates


@dataclass
class TritonKernel:
    """The `Kernel` for a CUDA GPU. It never makes the host wait for the device."""

    batch_size: int  # triples in one Adagrad step, rounded to whole tiles
    precision: str = "tf32"  # of matrix products; "ieee" is exact float32, without tensor cores
    shape: ProgramShape = PROGRAM_SHAPES[0]
    _buffers: dict[tuple[str, int], Tensor] = field(default_factory=dict, repr=False)

    def __call__(self, tables: Tables, batch: Batch, negatives: int) -> Tensor:
        tiles = triton_tiles.Tiles(*(ids.int().contiguous() for ids in batch.tensors()))
        tile_count, shared = batch.negatives.shape
        dim = tables.targets.weight.shape[1]
        rows = min(self.shape.rows, _round_up(batch.tile_size))
        padded = _round_up(shared)
        tiles_per_step = max(1, self.batch_size // batch.tile_size)
        pieces_per_tile = cdiv(batch.tile_size, rows)
        pieces = tiles_per_step * pieces_per_tile

        weight, matrices = tables.targets.weight, tables.matrices
        targets = self._describe("targets", tables.targets)
        contexts = targets if tables.tied else self._describe("contexts", tables.contexts)
        sums = self._get_buffer("sums", pieces * (2 * rows + padded) * dim, weight)
        scratch = self._get_buffer("scratch", pieces * 2 * rows * dim if matrices else 1, weight)
        matrix_sums = self._get_buffer(
            "matrices", matrices.weight.numel() if matrices else 1, weight
        )
        losses = weight.new_zeros(pieces)

        piece_shape = {"SHARED": shared, "ROWS": rows, "PADDED": padded}
        update_options = piece_shape | {
            "DIM": dim,
            "WIDTH": min(self.shape.width, _round_up(dim)),
            "ROWWISE": tables.targets.rowwise,
            "num_warps": self.shape.warps,
            "num_stages": 1,  # the loops are a few rounds long, too short to pipeline
        }
        for first in range(0, tile_count, tiles_per_step):
            grid = (min(tiles_per_step, tile_count - first), pieces_per_tile)
            step = (tiles, first, targets, contexts)
            triton_tiles.count_uses[grid](*step, **piece_shape)
            triton_tiles.train_pieces[grid](
                *step,
                sums,
                matrices.weight.detach() if matrices else matrix_sums,
                matrix_sums,
                scratch,
                losses,
                negatives / shared,
                **update_options,
                MATRICES=matrices is not None,
                BANDS=tables.bands,
                PRECISION=self.precision,
            )
            triton_tiles.apply_collisions[grid](*step, sums, **update_options)
            if matrices:
                size = len(matrix_sums)
                triton_tiles.apply_matrices[(cdiv(size, _MATRIX_BLOCK),)](
                    matrices.weight.detach(),
                    matrices.accumulator,
                    matrix_sums,
                    matrices.rate,
                    size,
                    _MATRIX_BLOCK,
                )
        return losses.sum()

    def _describe(self, name: str, table: Table) -> triton_tiles.Vectors:
        """Describe a table to the GPU's programs, with the buffers that track its rows."""
        like = table.weight.new_empty(0, dtype=torch.int32)
        uses = self._get_buffer(f"{name} uses", len(table.weight), like)
        holders = self._get_buffer(f"{name} holders", len(table.weight), like)
        return triton_tiles.Vectors(
            table.weight.detach(), table.accumulator, table.rate, uses, holders
        )

    def _get_buffer(self, name: str, size: int, like: Tensor) -> Tensor:
        """Return a lasting buffer that starts as zeros. The programs reset the sums and counts."""
        if (name, size) not in self._buffers:
            self._buffers[name, size] = like.new_zeros(size)
        return self._buffers[name, size]


def _round_up(size: int) -> int:
    """Round up to a size that tl.dot takes."""
    return max(_SMALLEST_SIDE, next_power_of_2(size))
