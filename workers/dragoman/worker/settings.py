"""Which model to run, and on what."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, model_validator

Pair = Annotated[str, StringConstraints(pattern=r"^[\w-]+>[\w-]+$|^\w+-\w+$")]


class ModelSettings(BaseModel):
    """One model to serve. In a list of models, a plain string stands for its path."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    path: str = Field(min_length=1)  # a folder, or a hub name with an optional @revision
    name: str | None = None  # what callers see; by default the hub's or the folder's name
    pairs: tuple[Pair, ...] = ()  # "en-de" or "en>zh-Hant"; by default the checkpoint's own
    prefix: str | None = None  # put before each sentence, in place of the checkpoint's own

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value


class DeviceSettings(BaseModel):
    """Where and how precisely a worker computes."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "int8", "float32", "bfloat16"] = "auto"
    threads: int | None = Field(default=None, ge=1, le=256)
    kernel: Literal["avx512-vnni", "avx2", "library"] | None = None
