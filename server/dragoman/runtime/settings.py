"""All settings, from flags, then DRAGOMAN_* variables, then the TOML file."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    NoDecode,
    SettingsConfigDict,
    SettingsError,
)

from dragoman.base.errors import SetupError
from dragoman.base.languages import is_language_code
from dragoman.files.toml import bad_setting, read_toml
from dragoman.gateway.settings import GatewaySettings, Port
from dragoman.jobs.redis_connection import RedisUrl
from dragoman.models.registry import MOZILLA
from dragoman.models.selection import ALL
from dragoman.worker.settings import DeviceSettings, ModelSettings


def _language_codes(given: object) -> tuple[str, ...]:
    """From a list, or from text such as `en,de` or `["en", "de"]`."""
    text = ",".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
    codes = re.findall(r"[^\s,\[\]\"']+", text)
    if bad := [code for code in codes if code != ALL and not is_language_code(code)]:
        raise ValueError(f"{bad[0]!r} is not a language code; write it as en,de,zh-Hant or all")
    return tuple(dict.fromkeys(codes))


Languages = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_language_codes)]


class Settings(BaseSettings, GatewaySettings, DeviceSettings):
    """Every setting of a gateway and its workers. docs/configuration.md describes each."""

    model_config = SettingsConfigDict(env_prefix="DRAGOMAN_", env_ignore_empty=True, frozen=True)

    models: tuple[ModelSettings, ...] = ()
    languages: Languages = ()
    registry: str = MOZILLA
    worker_memory_bytes: int | None = Field(default=None, gt=0)
    redis: RedisUrl | None = None
    cache_redis: RedisUrl | None = None  # by default, `redis`
    metrics_port: Port | None = None
    log_format: Literal["text", "json"] = "text"
    lease_seconds: float = Field(default=5, ge=1)  # how long a silent worker keeps its jobs


def load_settings(config: Path | None, flags: Mapping[str, Any]) -> Settings:
    """Flags that were not given are None, or empty."""
    try:
        variables = EnvSettingsSource(Settings)()
    except SettingsError as error:
        name = "REFERENCE_SETS" if "reference_sets" in str(error) else "MODELS"
        raise SetupError(f"DRAGOMAN_{name} is not JSON; write it as a JSON list.") from error
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    try:
        return Settings(**(read_toml(config) if config else {}) | variables | given)
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        origin = (
            "the command line"
            if name in given
            else f"DRAGOMAN_{name.upper()}"
            if name in variables
            else config
        )
        raise bad_setting(error, origin) from None
