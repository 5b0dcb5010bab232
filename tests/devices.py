"""Stand-ins for a GPU, made of PyTorch's dispatch modes."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

aten = torch.ops.aten


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


class MacLike(TorchDispatchMode):
    """Makes the meta device refuse float64, as MPS does, and operands from the host, as all GPUs
    do. What is copied back from it is random."""

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if op is aten._to_copy.default and args[0].is_meta and str(kwargs.get("device")) == "cpu":
            return (9 * torch.rand(args[0].shape)).to(kwargs.get("dtype", args[0].dtype))
        if op not in (aten.copy_.default, aten.index.Tensor):
            assert len({t.device for t in tensors_in((args, kwargs)) if t.dim()}) <= 1, op
        result = op(*args, **kwargs)
        assert not any(t.is_meta and t.dtype == torch.float64 for t in tensors_in(result)), op
        return result


class Recording(TorchDispatchMode):
    """Records calls as a CUDA graph does: a replay repeats each one on the same memory."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(op.tags)
        by_numbers = op is aten.index.Tensor and args[1][0].dtype != torch.bool
        assert by_numbers or not waits, f"{op} would wait for the GPU, which ends a capture"
        result = op(*args, **kwargs or {})
        if not op.is_view:
            self.calls.append((op, args, kwargs or {}, result))
        return result

    @torch.no_grad()
    def replay(self):
        for op, args, kwargs, result in self.calls:
            for kept, new in zip(tensors_in(result), tensors_in(op(*args, **kwargs)), strict=True):
                kept.data.copy_(new)


def recorded(work, device):
    """Stand in for `graphs.capture_cuda_graph`, by recording PyTorch's calls on the CPU."""
    work()
    with Recording() as recording:
        work()
    return recording.replay
