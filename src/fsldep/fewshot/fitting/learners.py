"""The LightningModules that fit a method's network."""

from contextlib import nullcontext

import torch
from lightning import LightningModule
from lightning.pytorch.utilities.types import OptimizerLRScheduler
from torch import Tensor, nn

from fsldep.fewshot.fitting.episodes import mark_episodes
from fsldep.fewshot.learned import LearnedMethod
from fsldep.fewshot.learned.alacarte import MeanContext
from fsldep.fewshot.learned.method import Episodes, Network
from fsldep.fewshot.tensors import choose_float64_device, has_bfloat16

# The learning rate rises over the first of these shares of the steps, and falls over the last.
_WARM_UP, _COOL_DOWN = 0.03, 0.7
_ADAM_BETAS = (0.9, 0.98)


class Learner(LightningModule):
    """Fits a network by gradient descent on its own loss, over episodes of several sizes."""

    subsets: Tensor  # (episodes, sentences): which of a word's sentences each episode has

    def __init__(self, method: LearnedMethod, network: Network, seed: int = 0) -> None:
        super().__init__()
        self.name = method.name
        self.schedule = method.schedule
        self.network = network
        self.seed = seed
        self.register_buffer(
            "subsets", mark_episodes(self.schedule.sentences, empty=method.spelling)
        )

    def training_step(self, episodes: Episodes, index: int) -> Tensor:
        torch.manual_seed(self.seed << 32 | self.global_step)  # so that dropout resumes exactly
        network = self.network
        fast = network.mixed_precision and self.device.type == "cpu" and has_bfloat16("cpu")
        with torch.autocast("cpu", torch.bfloat16) if fast else nullcontext():
            codes = network.encode(episodes.tokens).unflatten(0, (len(episodes.rows), -1))
            inferred = network.decode((self.subsets @ codes).float(), episodes.forms)
            loss = network.losses(inferred, episodes).mean()
        self.log(f"fit/{self.name}/loss", loss, prog_bar=True)
        return loss

    def configure_optimizers(self) -> OptimizerLRScheduler:
        schedule, steps = self.schedule, self.trainer.estimated_stepping_batches
        optimizer = torch.optim.AdamW(
            self.parameters(),
            schedule.rate,
            _ADAM_BETAS,
            weight_decay=schedule.weight_decay,
            fused=True,
        )

        def scale_rate(step: int) -> float:
            return min(1, (step + 1) / (_WARM_UP * steps), (1 - step / steps) / _COOL_DOWN)

        scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, scale_rate)
        return {
            "optimizer": optimizer,
            "lr_scheduler": {"scheduler": scheduler, "interval": "step"},
        }


class LeastSquares(LightningModule):
    """Fits a la carte in closed form. The steps only add up the normal equations."""

    def __init__(self, network: MeanContext, ridge: float) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.network, self.ridge = network, ridge
        # X'X beside X'Y, where X has a column of ones. It is no buffer, since a Mac's GPU could
        # not hold it.
        self.products = torch.zeros(network.dim + 1, 2 * network.dim + 1, dtype=torch.float64)

    def on_train_start(self) -> None:
        self.products = self.products.to(choose_float64_device(self.device))

    def get_extra_state(self) -> Tensor:
        return self.products

    def set_extra_state(self, state: Tensor) -> None:
        self.products = state

    def configure_optimizers(self) -> OptimizerLRScheduler:
        return []

    def training_step(self, episodes: Episodes, index: int) -> None:
        network = self.network
        sums = network.encode(episodes.tokens).unflatten(0, (len(episodes.rows), -1)).sum(1)
        inputs = nn.functional.pad(network.mean_context(sums), (0, 1), value=1)
        both = torch.cat([inputs, network.vectors[episodes.rows]], 1)
        both = both.to(self.products.device).double()
        self.products += both[:, : network.dim + 1].T @ both

    def on_train_end(self) -> None:
        """Solve the ridge regression, and put its solution into the network."""
        dim = self.network.dim
        gram, moments = self.products.split([dim + 1, dim], 1)
        penalty = self.ridge * gram.diagonal()[:dim].mean() * torch.eye(dim + 1, device=gram.device)
        penalty[dim, dim] = 0  # the intercept is not penalised
        solution = torch.linalg.solve(gram + penalty, moments).float()
        self.network.map.load_state_dict({"weight": solution[:dim].T, "bias": solution[dim]})
