"""A gateway's settings."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

from dragoman.jobs.redis_connection import RedisUrl

NAME = r"[a-z0-9][a-z0-9_-]{0,62}"  # of a glossary, a token, a tenant or a reference set
DEFAULT_TENANT = "default"

Port = Annotated[int, Field(ge=0, le=65535)]
Name = Annotated[str, Field(pattern=f"^{NAME}$")]


class ReferenceSetSettings(BaseModel):
    """Names the files of sentences and reference translations that a canary runs."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: Name
    source: str
    target: str
    path: Path  # a table of sentences and references, or the sentences alone
    references: Path | None = None  # line for line with the sentences
    model: str = ""  # by default, what callers get


class GatewaySettings(BaseModel):
    """The settings that a gateway reads. docs/configuration.md describes each."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    host: str = "127.0.0.1"
    port: Port = 50051
    http_port: Port | None = None
    http_hosts: tuple[str, ...] = ()  # names that reach the HTTP port when it has no tokens
    records_redis: RedisUrl | None = None  # for glossaries and baselines; by default, the queue's
    data_dir: Path | None = None  # for glossaries and baselines, where there is no Redis
    drain_seconds: float = Field(default=25, ge=0)
    max_connection_seconds: float = Field(default=0, ge=0, le=86_400)  # 0 is no limit

    tls_cert: Path | None = None
    tls_key: Path | None = None
    tls_client_ca: Path | None = None
    tokens_file: Path | None = None
    allow_unauthenticated: bool = False
    log_all_calls: bool = False

    max_texts: PositiveInt = 10_000
    max_text_bytes: PositiveInt = 8 << 20
    max_request_bytes: int = Field(default=16 << 20, gt=0, le=512 << 20)
    max_reply_bytes: int = Field(default=128 << 20, ge=1 << 20, le=1 << 30)
    max_sentences_in_flight: PositiveInt = 512  # for one call
    max_queue_depth: PositiveInt = 10_000  # for one model and priority

    cache_ttl_seconds: float = Field(default=24 * 3600, gt=0)
    cache_memory_bytes: NonNegativeInt = 128 << 20
    cache_redis_entries: NonNegativeInt = 1_000_000

    canary_seconds: float = Field(default=3600, ge=0)  # 0 turns the canary off
    reference_sets: tuple[ReferenceSetSettings, ...] = ()  # by default, the built-in ones
    agreement_sample: float = Field(default=0.01, ge=0, le=1)
    candidate_model: str = ""

    @property
    def max_message_bytes(self) -> int:
        """Above the limit on text, so that most oversized requests get our own message."""
        return 2 * self.max_request_bytes + (1 << 20)
