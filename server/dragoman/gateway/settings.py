"""A gateway's settings."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

Port = Annotated[int, Field(ge=0, le=65535)]


class GatewaySettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    host: str = "127.0.0.1"
    port: Port = 50051
    http_port: Port | None = None
    data_dir: Path | None = None  # for glossaries, where there is no Redis
    drain_seconds: float = Field(default=25, ge=0)

    max_texts: PositiveInt = 10_000
    max_text_bytes: PositiveInt = 8 << 20
    max_request_bytes: int = Field(default=16 << 20, gt=0, le=512 << 20)
    max_sentences_in_flight: PositiveInt = 512  # for one call
    max_queue_depth: PositiveInt = 10_000  # for one model and priority

    cache_ttl_seconds: float = Field(default=24 * 3600, gt=0)
    cache_memory_bytes: NonNegativeInt = 128 << 20
    cache_redis_entries: NonNegativeInt = 1_000_000

    @property
    def max_message_bytes(self) -> int:
        """Above the limit on text, so that most oversized requests get our own message."""
        return 2 * self.max_request_bytes + (1 << 20)
