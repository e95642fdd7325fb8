"""A run's state between two steps, as one safetensors file that is replaced whole."""

from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from dragoman.base.errors import SetupError
from dragoman.files.atomic import write_whole

FORMAT = "1"

Weights = dict[str, Tensor]


class Point(BaseModel):
    """One point of the learning curve."""

    step: int
    epochs: float
    minutes: float
    training_loss: float
    dev_loss: float
    bleu: float | None
    accuracy: float | None

    @property
    def merit(self) -> tuple[float, float]:
        return (self.accuracy or 0) if self.bleu is None else self.bleu, -self.dev_loss


class Progress(BaseModel):
    """How far a run has come."""

    identity: dict[str, Any]  # the data and the recipe
    step: int = 0
    epoch: int = 0
    place: int = 0  # the steps taken in this epoch
    part_tokens: int | None = None  # by which this epoch was cut, and so what `place` counts
    seconds: float = 0
    loss: float = 0  # summed since the last point
    weight: int = 0
    curve: list[Point] = []


class State(NamedTuple):
    """All that a run needs in order to resume."""

    progress: Progress
    network: Weights
    optimizer: Weights
    best: Weights  # the network at its best point so far


def write_checkpoint(path: Path, state: State) -> None:
    tensors = {
        f"{part}/{name}": tensor.contiguous()
        for part in State._fields[1:]
        for name, tensor in getattr(state, part).items()
    }
    metadata = {"format": FORMAT, "progress": state.progress.model_dump_json()}
    write_whole(path, lambda file: file.write(save(tensors, metadata)))


def read_checkpoint(path: Path) -> State:
    try:
        with safe_open(path, "pt") as file:
            if file.metadata()["format"] != FORMAT:
                raise SetupError(f"{path} was written by a newer Dragoman; upgrade to resume it.")
            state = State(Progress.model_validate_json(file.metadata()["progress"]), {}, {}, {})
            for key in file.keys():  # noqa: SIM118  (it cannot be iterated)
                part, _, name = key.partition("/")
                getattr(state, part)[name] = file.get_tensor(key).clone()
    except (SafetensorError, ValidationError, KeyError, TypeError) as error:
        raise SetupError(f"{path} is damaged; remove it to start again.") from error
    return state
