"""Loss and speed, added up where the loss is, so that a step need not wait for a GPU."""

import time

import torch
from torch import Tensor

from fsldep.replicas import Replicas


class Meter:
    """Covers one epoch, and all ranks."""

    def __init__(self, device: torch.device, replicas: Replicas | None) -> None:
        self.replicas, self.started = replicas, time.perf_counter()
        self.epoch_triples = 0  # as of the last reading
        self._loss, self._triples = torch.zeros((), device=device), 0

    def add(self, loss: Tensor, triples: int) -> None:
        self._loss += loss
        self._triples += triples

    def read(self) -> dict[str, float]:
        """The mean loss since the last reading and the epoch's speed, or nothing if no triples."""
        sums = torch.stack([self._loss, torch.full_like(self._loss, self._triples)])
        loss, triples = (self.replicas.sum(sums) if self.replicas else sums).tolist()
        self._loss, self._triples = torch.zeros_like(self._loss), 0
        self.epoch_triples += round(triples)
        speed = self.epoch_triples / (time.perf_counter() - self.started)
        return {"train/loss": loss / triples, "train/triples_per_second": speed} if triples else {}
