"""Faster arithmetic for a language model, and a check of how far it changes the predictions."""

import warnings
from collections.abc import Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from fsldep.fewshot.tensors import has_bfloat16

Precision = Literal["auto", "float32", "bfloat16", "int8"]

# The share of the probability that a faster precision may move to other tokens. On four public
# models, bfloat16 moves less than half of this and int8 over twice as much (language-models.md).
MAX_DRIFT = 0.1
_PROBES, _PROBE_REACH = 8, 6  # texts, and tokens on each side of their slots


def find_fastest_precision(device: str) -> Precision:
    """The precision in which the device computes fastest, whether or not it suits a model."""
    if has_bfloat16(device):
        return "bfloat16"
    if device == "cpu" and torch.backends.quantized.engine in ("x86", "fbgemm"):
        return "int8"
    return "float32"


def quantise(network: nn.Module) -> None:
    """Change the network's linear layers to 8-bit integers, in place."""
    with warnings.catch_warnings(action="ignore"):  # that it will move to another package
        kinds = {nn.Linear: torch.ao.quantization.per_channel_dynamic_qconfig}
        torch.ao.quantization.quantize_dynamic(network, kinds, inplace=True)


def draw_probes(tokens: Sequence[int]) -> list[list[list[int]]]:
    """Texts on which to compare two precisions, each as the tokens before and after a slot.

    They are drawn at random from a model's own `tokens`, so that they belong to no one language.
    They are the same every time, and so is the precision that they lead to.
    """
    return np.random.default_rng(0).choice(tokens, (_PROBES, 2, _PROBE_REACH)).tolist()


def measure_drift(exact_logits: Tensor, fast_logits: Tensor) -> float:
    """The mean total variation distance between two sets of predictions, each (texts, tokens).

    It is the share of the probability that went to other tokens: 0 for none, and 1 for all.
    """
    differences = exact_logits.softmax(1) - fast_logits.softmax(1)
    distances = differences.abs().sum(1) / 2
    return distances.nan_to_num(1).mean().item()  # an overflow counts as the worst result
