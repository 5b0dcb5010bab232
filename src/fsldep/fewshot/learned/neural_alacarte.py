"""Neural a la carte (Van Hautte et al. 2019)."""

from dataclasses import dataclass

from torch import nn

from fsldep.core.settings import Count
from fsldep.fewshot.learned.alacarte import MeanContext, MeanContextMethod
from fsldep.fewshot.learned.method import Schedule, ScheduleOrChanges
from fsldep.space import VectorSpace


@dataclass(kw_only=True, eq=False)
class NeuralALaCarte(MeanContextMethod):
    """A la carte with a layer of `hidden` units in place of the matrix."""

    kind = "neural_alacarte"

    hidden: Count = 1000
    fit: ScheduleOrChanges = Schedule(rate=1e-3)

    def network(self, space: VectorSpace) -> MeanContext:
        network = MeanContext(space, window=self.window, threshold=self.threshold)
        dim = network.dim
        network.map = nn.Sequential(
            nn.LayerNorm(dim), nn.Linear(dim, self.hidden), nn.ReLU(), nn.Linear(self.hidden, dim)
        )
        return network
