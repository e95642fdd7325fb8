"""Muon (Jordan et al., 2024) for the hidden matrices, and Adam for the rest.

torch's own Muon always works in bfloat16, which is many times slower than float32 on a CPU that
has no instructions for it.
"""

import torch
from torch import Tensor

from dragoman.neural.trained.network import Network

_MOMENTUM, _DECAY = 0.95, 0.05
_QUINTIC = 3.4445, -4.7750, 2.0315  # five rounds bring every singular value near 1
_NOT_HIDDEN = "embedding.weight", "distances", "topics.weight"


class Optimizer:
    """Updates a network's weights, with a state that can be saved."""

    def __init__(self, network: Network, dtype: torch.dtype) -> None:
        named = dict(network.named_parameters())
        self._hidden = {
            name: (weight, torch.zeros_like(weight))
            for name, weight in named.items()
            if weight.ndim == 2 and not name.endswith(_NOT_HIDDEN)
        }
        self._rest = {name: weight for name, weight in named.items() if name not in self._hidden}
        self._adam = torch.optim.Adam(self._rest.values(), betas=(0.9, 0.98), eps=1e-10, fused=True)
        self._weights, self._dtype = list(named.values()), dtype

    @torch.no_grad()
    def step(self, rate: float) -> None:
        torch.nn.utils.clip_grad_norm_(self._weights, 1.0, foreach=True)
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        for weight, momentum in self._hidden.values():
            if weight.grad is not None:
                momentum.lerp_(weight.grad, 1 - _MOMENTUM)
                update = _orthogonal(weight.grad.lerp_(momentum, _MOMENTUM).to(self._dtype))
                size = 2 * rate * max(weight.shape[0] / weight.shape[1], 1) ** 0.5
                weight.mul_(1 - 2 * rate * _DECAY).sub_(update, alpha=size)
        for weight in self._weights:
            weight.grad = None

    def state(self) -> dict[str, Tensor]:
        state = {f"{name}.momentum": momentum for name, (_, momentum) in self._hidden.items()}
        for name, weight in self._rest.items():
            state |= {f"{name}.{key}": value for key, value in self._adam.state[weight].items()}
        return state

    def restore(self, state: dict[str, Tensor]) -> None:
        for key, value in state.items():
            name, _, part = key.rpartition(".")
            if name in self._hidden:
                self._hidden[name][1].copy_(value)
            else:
                self._adam.state[self._rest[name]][part] = value.to(self._rest[name].device)


def _orthogonal(matrix: Tensor) -> Tensor:
    is_tall = matrix.shape[0] > matrix.shape[1]
    x = matrix.T if is_tall else matrix
    x, (a, b, c) = x / (x.norm() + 1e-12), _QUINTIC
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x.T if is_tall else x
