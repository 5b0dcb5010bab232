"""The training step, which updates the weights on a batch of triples, in three back ends.

`base` says what a kernel does, and `torch_kernel` is the plainest one: read it first.
`numba_kernel` is the fast one for CPUs, and `triton_kernel` that for GPUs. `choice` chooses.
"""
