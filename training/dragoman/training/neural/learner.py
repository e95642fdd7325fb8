"""A network with its data and optimizer: all that one step of training needs."""

import contextlib
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch

from dragoman.base.parallel import usable_cores
from dragoman.neural.backends.devices import find_device
from dragoman.neural.trained.description import Description
from dragoman.neural.trained.network import Network
from dragoman.training.neural.batches import Batcher, Step
from dragoman.training.neural.examples import Examples
from dragoman.training.neural.objective import Objective, sampling_chances
from dragoman.training.neural.optimizer import Optimizer
from dragoman.training.neural.settings import Budget, Recipe

_LARGEST_BATCH, _SMALLEST_BATCH, _STEPS_IN_A_PASS = 4096, 256, 200
_CPU_PART_TOKENS = 1024  # for each thread; more would fall out of the cache
_WARM_UP_STEPS = 50
_SMOOTHING = 0.1
_FULL_SOFTMAX_FROM = 0.92  # of the run


@contextlib.contextmanager
def _without_subnormals() -> Iterator[None]:
    """A recurrent layer's fading gradients are slow otherwise."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


class Learner:
    """A network with its optimiser, which learns from one batch at a time."""

    def __init__(
        self, description: Description, examples: Examples, recipe: Recipe, budget: Budget
    ) -> None:
        self.device, self._dtype = choose_device(budget)
        self.threads = budget.threads or usable_cores()
        torch.set_num_threads(self.threads)
        torch.manual_seed(recipe.seed)
        self.network = Network(description).to(self.device)
        self.optimizer = Optimizer(self.network, self._dtype)
        self._objective, self._recipe = Objective(self.network, examples), recipe
        total = max(len(examples.source.values), len(examples.target.values))
        self._tokens = recipe.batch_tokens or int(
            np.clip(total // _STEPS_IN_A_PASS, _SMALLEST_BATCH, _LARGEST_BATCH)
        )
        self.part_tokens = _CPU_PART_TOKENS * self.threads if self.device == "cpu" else self._tokens
        self._batcher = partial(Batcher, examples, self._tokens, whole=bool(description.topics))
        weights = sum(each.numel() for each in self.network.parameters())
        self._plain_epochs = max(total // weights, 1)
        self._chances = None
        if description.target:
            counts = torch.tensor(np.bincount(examples.target.values, None, description.vocabulary))
            self.network.prior.data.copy_(((counts + 0.1) / counts.sum()).log())
            self._chances = sampling_chances(counts) if self.device == "cpu" else None

    def steps(self, epoch: int, part_tokens: int) -> list[Step]:
        return self._batcher(part_tokens).steps(self._recipe.seed, epoch)

    @_without_subnormals()
    def learn(self, step: Step, number: int, progress: float, epoch: int) -> tuple[float, int]:
        """Gives the summed loss and its weight. `progress` goes from 0 to 1 over the run.

        Regularising slows learning, so it waits until overfitting may begin: never in the first
        pass, and the later the more tokens the corpus has for each weight.
        """
        recipe, objective = self._recipe, self._objective
        torch.manual_seed(recipe.seed * 1_000_003 + number)
        is_regularised = epoch >= self._plain_epochs
        self.network.dropout = recipe.dropout * is_regularised
        objective.smoothing = _SMOOTHING * is_regularised
        objective.chances = self._chances if progress < _FULL_SOFTMAX_FROM else None
        total, weight = torch.zeros((), device=self.device), 0
        for group in step:
            with torch.autocast(self.device, torch.bfloat16, self._dtype == torch.bfloat16):
                outcome = objective(group)
            (outcome.loss / self._tokens).backward()
            total, weight = total + outcome.loss.detach(), weight + outcome.weight
        self.network.dropout = 0
        self.optimizer.step(recipe.learning_rate * min((number + 1) / _WARM_UP_STEPS, 1 - progress))
        return total.item(), weight


def choose_device(budget: Budget) -> tuple[str, torch.dtype]:
    device = find_device(budget.device)
    if budget.precision != "auto":
        return device, getattr(torch, budget.precision)
    if device == "cuda":
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_bfloat16 = bool(torch.cpu._is_avx512_bf16_supported())
    return device, torch.bfloat16 if has_bfloat16 else torch.float32
