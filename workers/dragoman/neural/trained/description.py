"""A trained model's config.json: its languages, its topics and the shape of its network."""

import math
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from dragoman.base.errors import SetupError

MODEL_TYPE = "dragoman"
FORMAT = 1
VOCABULARY_FILE = "spiece.model"
PAD, UNKNOWN, START, END = range(4)
WINDOW = 256  # the most tokens on either side
REACH = 16  # self-attention tells distances apart up to here
EPSILON = 1e-5  # of every norm

Kind = Literal["transformer", "lstm", "gru"]

_LANES = 8  # the int8 kernels work on whole vectors of this many numbers
_TRANSFORMER = {"width": 192, "embedding": 192, "encoder_layers": 4, "feed_forward": 768}


class Shape(BaseModel):
    """The kind and sizes of a network. The defaults are those of the recurrent models."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    architecture: Kind = "lstm"
    width: int = Field(default=256, ge=_LANES, le=4096)
    embedding: int = Field(default=200, ge=1, le=4096)
    encoder_layers: int = Field(default=2, ge=1, le=48)
    decoder_layers: int = Field(default=2, ge=1, le=48)
    heads: int = Field(default=4, ge=1, le=64)
    feed_forward: int = Field(default=0, ge=0, le=16384)  # the inner width; 0 for no such layer
    bidirectional: bool = True  # of a recurrent encoder; each direction has half of the width

    @model_validator(mode="before")
    @classmethod
    def _defaults_by_architecture(cls, given: dict[str, Any]) -> dict[str, Any]:
        return _TRANSFORMER | given if given.get("architecture") == "transformer" else given

    @model_validator(mode="after")
    def _fits_the_kernels(self) -> Self:
        unit = _LANES * math.lcm(self.heads, 2)
        if self.width % unit:
            raise ValueError(f"with {self.heads} heads, the width must be a multiple of {unit}")
        if self.feed_forward % _LANES:
            raise ValueError(f"the feed-forward width must be a multiple of {_LANES}")
        return self

    @property
    def is_recurrent(self) -> bool:
        return self.architecture != "transformer"


class Description(BaseModel):
    """The content of a trained model's config.json."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    model_type: str = MODEL_TYPE
    format: int = FORMAT
    source: str
    target: str | None  # a classifier has none
    topics: tuple[str, ...] = ()  # a model that reads sections has some
    vocabulary: int
    shape: Shape

    @classmethod
    def of(cls, config: dict[str, Any], folder: Path) -> Self:
        if config.get("format") != FORMAT:
            raise SetupError(
                f"{folder} is in model format {config.get('format')}, and this release reads "
                f"format {FORMAT}; upgrade Dragoman."
            )
        try:
            return cls.model_validate(config)
        except ValidationError as error:
            raise SetupError(f"The config.json in {folder} is damaged; copy it again.") from error
