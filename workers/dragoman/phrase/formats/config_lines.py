"""What the Moses and Joshua config readers share: lines that know their place, and paths."""

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, NoReturn

from dragoman.base.errors import SetupError
from dragoman.files.lines import read_lines

_TRUTH = {"1": True, "true": True, "yes": True, "0": False, "false": False, "no": False}


class ConfigLine(NamedTuple):
    """One line of a config file, which parses its values and names itself in errors."""

    file: Path
    number: int
    text: str

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.number}"

    def fail(self, problem: str) -> NoReturn:
        raise SetupError(f"{self.place}: {problem}.")

    def unsupported(self, what: str) -> NoReturn:
        self.fail(f"{what} is not supported")

    def real(self, value: str) -> float:
        try:
            if math.isfinite(number := float(value)):
                return number
        except ValueError:
            pass
        self.fail(f"{value!r} is not a number")

    def whole(self, value: str, lowest: int = 0) -> int:
        if not re.fullmatch(r"-?[0-9]{1,9}", value) or int(value) < lowest:
            self.fail(f"{value!r} is not a whole number from {lowest} up")
        return int(value)

    def truth(self, value: str) -> bool:
        if value.lower() not in _TRUTH:
            self.fail(f"{value!r} is neither true nor false")
        return _TRUTH[value.lower()]

    def path(self, value: str) -> Path:
        """Beside the config, or else from the working folder. Moses also tries `.gz` on the end."""
        name = os.path.expandvars(value)
        for folder in self.file.parent, Path():
            for path in folder / name, folder / f"{name}.gz":
                if name and path.exists():
                    return path
        self.fail(f"there is no file {name}" + ("; set that variable" if "$" in name else ""))


def config_lines(path: Path) -> Iterator[ConfigLine]:
    """Without blank lines and comments."""
    for number, line in enumerate(read_lines(path), 1):
        if text := re.sub(r"(^|\s)#.*", "", line).strip():
            yield ConfigLine(path, number, text)
