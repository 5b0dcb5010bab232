"""The training step on a GPU: the programs that `triton_kernel` launches.

Each program takes one piece, which is up to ROWS triples of one tile.

Thousands of pieces run at once, and frequent words and labels are in most of them. Racing updates
would be lost or would overshoot, so `count_uses` first finds the rows that occur more than once.
`train_pieces` updates every other row on the spot, and adds up the gradients of those that
collide, for `apply_collisions` and `apply_matrices` to take one step each. The result is that of
the `torch` back end, in whatever order the pieces run.

Every occurrence of a row has a slot in `sums`. One of them, its holder, receives the gradients.
A name such as `d_queries` is the gradient of the loss with respect to `queries`.
"""

from typing import NamedTuple

import triton
import triton.language as tl

from fsldep.models.kernels import base

EPSILON = tl.constexpr(base.EPSILON)


class Vectors(NamedTuple):
    """A table of word vectors, with a record of how the current step uses its rows."""

    weight: tl.tensor
    accumulator: tl.tensor
    rate: tl.tensor
    uses: tl.tensor  # each row's occurrences; zero between steps
    holders: tl.tensor  # the slot in `sums` that receives each row's gradients


class Tiles(NamedTuple):
    """The tensors of a `Batch`."""

    targets: tl.tensor
    contexts: tl.tensor
    starts: tl.tensor
    sizes: tl.tensor
    labels: tl.tensor
    negatives: tl.tensor


@triton.jit(do_not_specialize=["first_tile"])
def count_uses(
    tiles: Tiles,
    first_tile: tl.tensor,
    target_table: Vectors,
    context_table: Vectors,
    SHARED: tl.constexpr,
    ROWS: tl.constexpr,
    PADDED: tl.constexpr,
) -> None:
    """Count how often each row occurs in this step, and choose its holder."""
    targets, contexts, negatives = _load_piece(tiles, first_tile, SHARED, ROWS, PADDED)
    target_slots, context_slots, negative_slots = _find_slots(ROWS, PADDED)
    _count(target_table, targets, target_slots)
    _count(context_table, contexts, context_slots)
    _count(context_table, negatives, negative_slots)


@triton.jit(do_not_specialize=["first_tile"])
def train_pieces(
    tiles: Tiles,
    first_tile: tl.tensor,
    target_table: Vectors,
    context_table: Vectors,
    sums: tl.tensor,
    matrices: tl.tensor,
    matrix_sums: tl.tensor,
    scratch: tl.tensor,  # (pieces, 2, ROWS, DIM): queries and their gradients
    losses: tl.tensor,
    negative_weight: tl.tensor,  # how much each shared negative counts
    SHARED: tl.constexpr,  # negatives in a tile
    ROWS: tl.constexpr,
    PADDED: tl.constexpr,  # SHARED, rounded up to a size that tl.dot takes
    DIM: tl.constexpr,
    WIDTH: tl.constexpr,  # columns at a time, so that any DIM fits in registers
    ROWWISE: tl.constexpr,
    MATRICES: tl.constexpr,
    BANDS: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """Compute a piece's loss and gradients, and update the rows that occur only once."""
    if _is_empty(tiles, first_tile, ROWS):
        return
    targets, contexts, negatives = _load_piece(tiles, first_tile, SHARED, ROWS, PADDED)
    real = targets >= 0
    if MATRICES:
        label = tl.load(tiles.labels + first_tile + tl.program_id(0)).to(tl.int64)
        matrices += label * DIM * (BANDS if BANDS else DIM)
        matrix_sums += label * DIM * (BANDS if BANDS else DIM)
    query_rows = tl.where(real, _get_piece_index().to(tl.int64) * 2 * ROWS + tl.arange(0, ROWS), -1)
    d_query_rows = tl.where(real, query_rows + ROWS, -1)

    # Forward.
    positive = tl.zeros((ROWS,), tl.float32)
    scores = tl.zeros((ROWS, PADDED), tl.float32)
    for start in range(0, DIM, WIDTH):
        columns = start + tl.arange(0, WIDTH)
        if MATRICES:
            queries = _transform(
                target_table.weight, targets, matrices, columns, DIM, WIDTH, BANDS, False, PRECISION
            )
            _store(scratch, query_rows, columns, queries, DIM)
        else:
            queries = _load(target_table.weight, targets, columns, DIM)
        positive += tl.sum(queries * _load(context_table.weight, contexts, columns, DIM), 1)
        negative_vectors = _load(context_table.weight, negatives, columns, DIM)
        scores = tl.dot(queries, tl.trans(negative_vectors), scores, input_precision=PRECISION)

    weights = tl.where(real[:, None] & (negatives >= 0)[None, :], negative_weight, 0.0)
    positive_losses = tl.where(real, _softplus(-positive), 0.0)
    triple_losses = positive_losses + tl.sum(weights * _softplus(scores), 1)
    tl.atomic_add(losses + _get_piece_index(), tl.sum(triple_losses), sem="relaxed")
    d_positive = tl.where(real, -tl.sigmoid(-positive), 0.0)[:, None]
    d_scores = weights * tl.sigmoid(scores)
    tl.debug_barrier()  # from here on, threads read what others wrote to `scratch`

    # Backward.
    for start in range(0, DIM, WIDTH):
        columns = start + tl.arange(0, WIDTH)
        if MATRICES:
            queries = _load(scratch, query_rows, columns, DIM)
        else:
            queries = _load(target_table.weight, targets, columns, DIM)
        d_negatives = tl.dot(tl.trans(d_scores), queries, input_precision=PRECISION)
        _add_gradients(context_table, sums, negatives, columns, d_negatives, DIM)
        _add_gradients(context_table, sums, contexts, columns, d_positive * queries, DIM)
        d_queries = d_positive * _load(context_table.weight, contexts, columns, DIM)
        negative_vectors = _load(context_table.weight, negatives, columns, DIM)
        d_queries = tl.dot(d_scores, negative_vectors, d_queries, input_precision=PRECISION)
        if MATRICES:
            _store(scratch, d_query_rows, columns, d_queries, DIM)
        else:
            _add_gradients(target_table, sums, targets, columns, d_queries, DIM)
    tl.debug_barrier()
    if MATRICES:
        for start in range(0, DIM, WIDTH):
            columns = start + tl.arange(0, WIDTH)
            d_targets = _transform(
                scratch, d_query_rows, matrices, columns, DIM, WIDTH, BANDS, True, PRECISION
            )
            _add_gradients(target_table, sums, targets, columns, d_targets, DIM)
            d_queries = _load(scratch, d_query_rows, columns, DIM)
            _add_matrix_gradient(
                matrix_sums,
                target_table.weight,
                targets,
                d_queries,
                columns,
                DIM,
                WIDTH,
                BANDS,
                PRECISION,
            )
        tl.debug_barrier()

    # No other piece reads or writes a row that occurs once.
    _apply_adagrad(target_table, sums, _keep_unique(target_table, targets), DIM, WIDTH, ROWWISE)
    _apply_adagrad(context_table, sums, _keep_unique(context_table, contexts), DIM, WIDTH, ROWWISE)
    _apply_adagrad(context_table, sums, _keep_unique(context_table, negatives), DIM, WIDTH, ROWWISE)


@triton.jit(do_not_specialize=["first_tile"])
def apply_collisions(
    tiles: Tiles,
    first_tile: tl.tensor,
    target_table: Vectors,
    context_table: Vectors,
    sums: tl.tensor,
    SHARED: tl.constexpr,
    ROWS: tl.constexpr,
    PADDED: tl.constexpr,
    DIM: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWWISE: tl.constexpr,
) -> None:
    """Update the rows that occur more than once, now that their gradients are summed."""
    if _is_empty(tiles, first_tile, ROWS):
        return
    targets, contexts, negatives = _load_piece(tiles, first_tile, SHARED, ROWS, PADDED)
    target_slots, context_slots, negative_slots = _find_slots(ROWS, PADDED)
    _apply_held(target_table, sums, targets, target_slots, DIM, WIDTH, ROWWISE)
    _apply_held(context_table, sums, contexts, context_slots, DIM, WIDTH, ROWWISE)
    _apply_held(context_table, sums, negatives, negative_slots, DIM, WIDTH, ROWWISE)


@triton.jit
def apply_matrices(
    weight: tl.tensor,
    accumulator: tl.tensor,
    sums: tl.tensor,
    rate: tl.tensor,
    size: tl.tensor,
    BLOCK: tl.constexpr,
) -> None:
    """Take an Adagrad step for BLOCK entries of the matrices, and clear their summed gradients."""
    cells = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    gradient = tl.load(sums + cells, cells < size, 0.0)
    touched = gradient != 0
    square = tl.load(accumulator + cells, touched, 0.0) + gradient * gradient
    moved = tl.load(weight + cells, touched, 0.0) - rate * gradient / (tl.sqrt(square) + EPSILON)
    tl.store(accumulator + cells, square, touched)
    tl.store(weight + cells, moved, touched)
    tl.store(sums + cells, 0.0, touched)


@triton.jit
def _get_piece_index() -> tl.tensor:
    return tl.program_id(0) * tl.num_programs(1) + tl.program_id(1)


@triton.jit
def _is_empty(tiles: Tiles, first_tile: tl.tensor, ROWS: tl.constexpr) -> tl.tensor:
    return tl.load(tiles.sizes + first_tile + tl.program_id(0)) <= tl.program_id(1) * ROWS


@triton.jit
def _load_piece(
    tiles: Tiles,
    first_tile: tl.tensor,
    SHARED: tl.constexpr,
    ROWS: tl.constexpr,
    PADDED: tl.constexpr,
) -> tl.tuple:
    """Load this program's target, context and negative rows. Here and below, row -1 is padding."""
    tile, skipped = first_tile + tl.program_id(0), tl.program_id(1) * ROWS
    start, size = tl.load(tiles.starts + tile), tl.load(tiles.sizes + tile)
    offsets, draws = skipped + tl.arange(0, ROWS), tl.arange(0, PADDED)
    targets = tl.load(tiles.targets + start + offsets, offsets < size, -1)
    contexts = tl.load(tiles.contexts + start + offsets, offsets < size, -1)
    negatives = tl.load(
        tiles.negatives + tile * SHARED + draws, (draws < SHARED) & (skipped < size), -1
    )
    return targets, contexts, negatives


@triton.jit
def _find_slots(ROWS: tl.constexpr, PADDED: tl.constexpr) -> tl.tuple:
    """Find the slots in `sums` of this program's targets, contexts and negatives."""
    first = _get_piece_index() * (2 * ROWS + PADDED)
    rows = first + tl.arange(0, ROWS)
    return rows, rows + ROWS, first + 2 * ROWS + tl.arange(0, PADDED)


@triton.jit
def _count(table: Vectors, rows: tl.tensor, slots: tl.tensor) -> None:
    tl.atomic_add(table.uses + rows, 1, rows >= 0, sem="relaxed")
    tl.store(table.holders + rows, slots, rows >= 0)  # whichever write lands last will do


@triton.jit
def _keep_unique(table: Vectors, rows: tl.tensor) -> tl.tensor:
    """Turn the rows that occur more than once in this step into padding."""
    return tl.where(tl.load(table.uses + rows, rows >= 0, 0) == 1, rows, -1)


@triton.jit
def _find_cells(
    matrix: tl.tensor, rows: tl.tensor, columns: tl.tensor, DIM: tl.constexpr
) -> tl.tuple:
    """Return pointers to these rows and columns, and a mask that leaves out the padding."""
    pointers = matrix + rows.to(tl.int64)[:, None] * DIM + columns[None, :]
    return pointers, (rows >= 0)[:, None] & (columns < DIM)[None, :]


@triton.jit
def _load(matrix: tl.tensor, rows: tl.tensor, columns: tl.tensor, DIM: tl.constexpr) -> tl.tensor:
    pointers, inside = _find_cells(matrix, rows, columns, DIM)
    return tl.load(pointers, inside, 0.0)


@triton.jit
def _store(
    matrix: tl.tensor, rows: tl.tensor, columns: tl.tensor, values: tl.tensor, DIM: tl.constexpr
) -> None:
    pointers, inside = _find_cells(matrix, rows, columns, DIM)
    tl.store(pointers, values, inside)


@triton.jit
def _softplus(scores: tl.tensor) -> tl.tensor:
    return (scores + tl.abs(scores)) / 2 + tl.log(1 + tl.exp(-tl.abs(scores)))


@triton.jit
def _transform(
    table: tl.tensor,
    rows: tl.tensor,
    matrix: tl.tensor,
    columns: tl.tensor,
    DIM: tl.constexpr,
    WIDTH: tl.constexpr,
    BANDS: tl.constexpr,
    TRANSPOSED: tl.constexpr,
    PRECISION: tl.constexpr,
) -> tl.tensor:
    """Compute some columns of table[rows] @ T, or of table[rows] @ T.T."""
    result = tl.zeros((rows.shape[0], WIDTH), tl.float32)
    if BANDS:
        for band in tl.static_range(BANDS):
            entries = columns ^ band if TRANSPOSED else columns
            factors = tl.load(matrix + band * DIM + entries, columns < DIM, 0.0)
            result += _load(table, rows, columns ^ band, DIM) * factors[None, :]
    else:
        for start in range(0, DIM, WIDTH):
            inner = start + tl.arange(0, WIDTH)
            if TRANSPOSED:
                block = tl.trans(_load(matrix, tl.where(columns < DIM, columns, -1), inner, DIM))
            else:
                block = _load(matrix, tl.where(inner < DIM, inner, -1), columns, DIM)
            vectors = _load(table, rows, inner, DIM)
            result = tl.dot(vectors, block, result, input_precision=PRECISION)
    return result


@triton.jit
def _add_matrix_gradient(
    sums: tl.tensor,
    table: tl.tensor,
    rows: tl.tensor,
    d_queries: tl.tensor,
    columns: tl.tensor,
    DIM: tl.constexpr,
    WIDTH: tl.constexpr,
    BANDS: tl.constexpr,
    PRECISION: tl.constexpr,
) -> None:
    """Add some columns of table[rows].T @ d_queries to a matrix's summed gradient."""
    if BANDS:
        for band in tl.static_range(BANDS):
            entries = tl.sum(_load(table, rows, columns ^ band, DIM) * d_queries, 0)
            tl.atomic_add(sums + band * DIM + columns, entries, columns < DIM, sem="relaxed")
    else:
        for start in range(0, DIM, WIDTH):
            inner = start + tl.arange(0, WIDTH)
            vectors = tl.trans(_load(table, rows, inner, DIM))
            block = tl.dot(vectors, d_queries, input_precision=PRECISION)
            pointers, inside = _find_cells(sums, tl.where(inner < DIM, inner, -1), columns, DIM)
            tl.atomic_add(pointers, block, inside, sem="relaxed")


@triton.jit
def _add_gradients(
    table: Vectors,
    sums: tl.tensor,
    rows: tl.tensor,
    columns: tl.tensor,
    gradients: tl.tensor,
    DIM: tl.constexpr,
) -> None:
    """Add gradients to the slots of their rows' holders, atomically where rows collide."""
    pointers, inside = _find_cells(sums, tl.load(table.holders + rows, rows >= 0, -1), columns, DIM)
    once = (_keep_unique(table, rows) >= 0)[:, None]
    tl.store(pointers, gradients, inside & once)
    tl.atomic_add(pointers, gradients, inside & ~once, sem="relaxed")


@triton.jit
def _apply_held(
    table: Vectors,
    sums: tl.tensor,
    rows: tl.tensor,
    slots: tl.tensor,
    DIM: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWWISE: tl.constexpr,
) -> None:
    """Update each colliding row of which this piece has the holder, and clear the rows' counts."""
    holds = tl.load(table.holders + rows, rows >= 0, -1) == slots
    collided = tl.load(table.uses + rows, holds, 0) > 1
    _apply_adagrad(table, sums, tl.where(collided, rows, -1), DIM, WIDTH, ROWWISE)
    tl.debug_barrier()
    tl.store(table.uses + rows, 0, holds)


@triton.jit
def _apply_adagrad(
    table: Vectors,
    sums: tl.tensor,
    rows: tl.tensor,
    DIM: tl.constexpr,
    WIDTH: tl.constexpr,
    ROWWISE: tl.constexpr,
) -> None:
    """Step distinct rows by their summed gradients, and leave their slots at zero."""
    slots = tl.load(table.holders + rows, rows >= 0, -1)
    if ROWWISE:
        row_accumulator = tl.load(table.accumulator + rows, rows >= 0, 0.0)
        for start in range(0, DIM, WIDTH):
            gradients = _load(sums, slots, start + tl.arange(0, WIDTH), DIM)
            row_accumulator += tl.sum(gradients * gradients, 1) / DIM
        tl.debug_barrier()  # several threads may hold copies of one row's number
        tl.store(table.accumulator + rows, row_accumulator, rows >= 0)
    for start in range(0, DIM, WIDTH):
        columns = start + tl.arange(0, WIDTH)
        gradients = _load(sums, slots, columns, DIM)
        if ROWWISE:
            accumulator = row_accumulator[:, None]
        else:
            accumulator = _load(table.accumulator, rows, columns, DIM) + gradients * gradients
        step = table.rate * gradients / (tl.sqrt(accumulator) + EPSILON)
        moved = _load(table.weight, rows, columns, DIM) - step
        tl.debug_barrier()
        if not ROWWISE:
            _store(table.accumulator, rows, columns, accumulator, DIM)
        _store(table.weight, rows, columns, moved, DIM)
        _store(sums, slots, columns, tl.zeros_like(gradients), DIM)
