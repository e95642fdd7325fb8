"""The training loop: steps, validations and checkpoints, until a limit is met or gains stop."""

import logging
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from dragoman.base.errors import SetupError
from dragoman.training.neural.checkpoints import (
    Point,
    Progress,
    State,
    Weights,
    read_checkpoint,
    write_checkpoint,
)
from dragoman.training.neural.learner import Learner
from dragoman.training.neural.settings import Budget
from dragoman.training.neural.validation import Validation

_POINTS = 12  # on the curve of a run that goes to its limit
_FEWEST_STEPS = 10  # between two points, so that a short run is not mostly validation
_CHECKPOINT_SECONDS = 60
_BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"

_log = logging.getLogger(__name__)


class Loop:
    """The training loop, with its validations and checkpoints.

    Batches and random numbers follow from the step's number, so a resumed run repeats them.
    """

    def __init__(
        self,
        learner: Learner,
        validate: Callable[[], Validation],
        budget: Budget,
        checkpoint: Path,
        identity: dict[str, Any],
    ) -> None:
        self._learner, self._validate, self._budget = learner, validate, budget
        self._checkpoint = checkpoint
        self.progress = Progress(identity=identity)
        self.best: Weights = {}
        if checkpoint.exists():
            self._resume(read_checkpoint(checkpoint))
        at = self.progress
        at.part_tokens = at.part_tokens or learner.part_tokens
        self._steps = learner.steps(at.epoch, at.part_tokens)
        at.place = min(at.place, len(self._steps) - 1)  # a checkpoint may not state its cut

    def run(self, clock: Callable[[], float]) -> None:
        at = self.progress
        started, saved = clock() - at.seconds, at.seconds
        bar = tqdm(desc="Training", total=1, initial=self._share, bar_format=_BAR, disable=None)
        with bar, logging_redirect_tqdm():
            while not (at.curve and (self._share >= 1 or self._has_stalled)):
                before, loss = self._share, self._take_step()
                at.seconds = clock() - started
                bar.set_postfix_str(f"epoch {self._epochs:.2f}, loss {loss:.2f}", refresh=False)
                bar.update(self._share - bar.n)
                if is_due := self._is_point_due(before):
                    self._add_point()
                if is_due or at.seconds - saved > _CHECKPOINT_SECONDS:
                    self._save()
                    saved = at.seconds

    @property
    def _epochs(self) -> float:
        return self.progress.epoch + self.progress.place / len(self._steps)

    @property
    def _share(self) -> float:
        """Of whichever limit is nearer."""
        minutes = self.progress.seconds / 60 / (self._budget.minutes or math.inf)
        return min(max(self._epochs / self._budget.epochs, minutes), 1)

    @property
    def _has_stalled(self) -> bool:
        curve, patience = self.progress.curve, self._budget.patience
        earlier, recent = curve[:-patience], curve[-patience:]
        return bool(earlier) and all(
            max(each.merit[i] for each in recent) <= max(each.merit[i] for each in earlier)
            for i in range(2)
        )

    def _is_point_due(self, share_before: float) -> bool:
        at = self.progress
        is_spaced = at.step - (at.curve[-1].step if at.curve else 0) >= _FEWEST_STEPS
        is_next = int(self._share * _POINTS) > int(share_before * _POINTS)
        return self._share >= 1 or (is_spaced and is_next)

    def _take_step(self) -> float:
        at, learner = self.progress, self._learner
        loss, weight = learner.learn(self._steps[at.place], at.step, self._share, at.epoch)
        if not math.isfinite(loss):
            raise SetupError("The loss is no longer finite; start again at a lower learning rate.")
        at.step, at.place = at.step + 1, at.place + 1
        at.loss, at.weight = at.loss + loss, at.weight + weight
        if at.place == len(self._steps):
            at.epoch, at.place, at.part_tokens = at.epoch + 1, 0, learner.part_tokens
            self._steps = learner.steps(at.epoch, learner.part_tokens)
        return loss / max(weight, 1)

    def _add_point(self) -> None:
        at = self.progress
        point = Point(
            step=at.step,
            epochs=self._epochs,
            minutes=at.seconds / 60,
            training_loss=at.loss / max(at.weight, 1),
            **self._validate()._asdict(),
        )
        if all(point.merit > each.merit for each in at.curve):
            weights = self._learner.network.state_dict()
            self.best = {name: weight.to("cpu", copy=True) for name, weight in weights.items()}
        at.curve.append(point)
        at.loss, at.weight = 0, 0
        figures = point.model_dump(exclude_none=True).items()
        _log.info(", ".join(f"{name.replace('_', ' ')} {value:.5g}" for name, value in figures))

    def _save(self) -> None:
        parts = self._learner.network.state_dict(), self._learner.optimizer.state(), self.best
        write_checkpoint(self._checkpoint, State(self.progress, *parts))

    def _resume(self, state: State) -> None:
        for name, value in state.progress.identity.items():
            if self.progress.identity.get(name) != value:
                raise SetupError(
                    f"The run in {self._checkpoint.parent} was started with another "
                    f"{name.replace('_', ' ')}; give the same, or remove that folder."
                )
        self.progress, self.best = state.progress, state.best
        self._learner.network.load_state_dict(state.network)
        self._learner.optimizer.restore(state.optimizer)
        _log.info("Resuming after step %d", self.progress.step)
