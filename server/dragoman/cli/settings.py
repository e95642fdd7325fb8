"""All settings, from flags, then DRAGOMAN_* variables, then the TOML file."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError
from redis.connection import parse_url

from dragoman.gateway.settings import GatewaySettings, Port
from dragoman.neural.settings import DEFAULT_MODEL, DeviceSettings, ModelSettings
from dragoman.pool.errors import SetupError


def _redis_url(url: str) -> str:
    try:
        parse_url(url)
    except ValueError:  # whose message may quote a password
        raise ValueError("it should be a URL such as redis://localhost:6379/0") from None
    return url


RedisUrl = Annotated[str, AfterValidator(_redis_url)]


class Settings(BaseSettings, GatewaySettings, DeviceSettings):
    model_config = SettingsConfigDict(env_prefix="DRAGOMAN_", env_ignore_empty=True, frozen=True)

    models: tuple[ModelSettings, ...] = Field((ModelSettings(path=DEFAULT_MODEL),), min_length=1)
    redis: RedisUrl | None = None
    cache_redis: RedisUrl | None = None  # by default, `redis`
    metrics_port: Port | None = None
    lease_seconds: float = Field(default=5, ge=1)  # how long a silent worker keeps its jobs


def load_settings(config: Path | None, flags: Mapping[str, Any]) -> Settings:
    """Flags that were not given are None, or empty."""
    try:
        variables = EnvSettingsSource(Settings)()
    except SettingsError as error:
        raise SetupError(
            'DRAGOMAN_MODELS is not JSON; write it as \'["name", "another"]\'.'
        ) from error
    given = {name: value for name, value in flags.items() if value not in (None, ())}
    try:
        return Settings(**(_read_toml(config) if config else {}) | variables | given)
    except ValidationError as error:
        fault = error.errors()[0]
        name = str(fault["loc"][0])
        origin = (
            "the command line"
            if name in given
            else f"DRAGOMAN_{name.upper()}"
            if name in variables
            else config
        )
        problem = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            problem = "there is no such setting; see docs/configuration.md"
        place = ".".join(map(str, fault["loc"]))
        raise SetupError(f"Bad {place} in {origin}: {problem[0].lower()}{problem[1:]}.") from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise SetupError(f"Cannot read {path} ({error.strerror}); check --config.") from error
    except UnicodeDecodeError as error:
        raise SetupError(f"{path} is not UTF-8; save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise SetupError(f"{path} is not valid TOML: {error}.") from error
