"""A digest of the code that a module depends on, to name what is compiled or packed by it."""

import hashlib
import importlib.util
import sys
from collections.abc import Iterator
from functools import cache
from types import CodeType
from typing import Any


@cache
def source_digest(module: str) -> str:
    """Covers the module and all of Dragoman's that it imports, but no comment or line number."""
    reached, waiting = set[str](), [module]
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            waiting += _imports(name)
    described = [(name, _described(_code(name))) for name in sorted(reached)]
    return hashlib.sha256(repr(described).encode()).hexdigest()[:16]


@cache
def _code(module: str) -> CodeType:
    """From Python's own cache of bytecode, which is much quicker than parsing the source."""
    spec: Any = importlib.util.find_spec(module)
    code: CodeType = spec.loader.get_code(module)
    return code


def _imports(module: str) -> Iterator[str]:
    """The modules of the same distribution that its top level imports, or imports names from."""
    names, root = _code(module).co_names, module.partition(".")[0]
    for name in names:
        if name.startswith(f"{root}."):
            yield name
            yield from (inner for each in names if (inner := f"{name}.{each}") in sys.modules)


def _described(value: object) -> object:
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, [_described(each) for each in value.co_consts]
    return sorted(map(repr, value)) if isinstance(value, frozenset) else value
