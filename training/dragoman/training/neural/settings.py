"""How a network is trained."""

from typing import Literal

from pydantic import Field

from dragoman.neural.trained.description import Shape
from dragoman.phrase.description import Frozen


class Recipe(Frozen):
    """What a run must keep when it is resumed."""

    shape: Shape = Shape()
    vocabulary: int = Field(default=8000, ge=300, le=256_000)  # at most; a small corpus has less
    max_words: int = Field(default=50, ge=1)
    batch_tokens: int | None = Field(default=None, ge=16, le=1 << 17)  # by the corpus's size
    learning_rate: float = Field(default=0.008, gt=0, le=1)
    dropout: float = Field(default=0.2, ge=0, lt=1)
    seed: int = Field(default=0, ge=0, lt=1 << 32)


class Budget(Frozen):
    """What a run may use. It ends at the first limit that it meets."""

    epochs: float = Field(default=20, gt=0)
    minutes: float | None = Field(default=None, gt=0)
    patience: int = Field(default=5, ge=1)  # validations in a row with no gain
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    threads: int | None = Field(default=None, ge=1)
