"""Reads a TOML file, and words what pydantic finds wrong in one."""

import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dragoman.base.errors import SetupError


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise SetupError(f"Cannot read {path} ({error.strerror}); check the path.") from error
    except UnicodeDecodeError as error:
        raise SetupError(f"{path} is not UTF-8; save it as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise SetupError(f"{path} is not valid TOML: {error}.") from error


def bad_setting(error: ValidationError, origin: object) -> SetupError:
    """It never quotes the value, which may be a secret."""
    fault = error.errors()[0]
    problem = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "extra_forbidden":
        problem = "there is no such setting; see docs/configuration.md"
    place = ".".join(map(str, fault["loc"]))
    return SetupError(f"Bad {place} in {origin}: {problem[0].lower()}{problem[1:]}.")
