"""The pack: one folder of arrays that are mapped, not read, so processes share their pages.

    pack.json                 the format's version, the description, and the content's digest
    arrays-DIGEST/NAME.npy    each array of the model, named by its path of fields

A new pack appears by one rename. Over an old one, its arrays move in first and pack.json last.
"""

import hashlib
import json
import shutil
import tokenize
import typing
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from dragoman.base.errors import SetupError
from dragoman.files.atomic import whole_folder
from dragoman.phrase.description import Description
from dragoman.phrase.model import Model

FORMAT_VERSION = 1
INDEX = "pack.json"
_PARTS = "vocabulary", "table", "lm", "ngrams"
_DAMAGE = OSError, EOFError, ValueError, KeyError, TypeError, AttributeError, ValidationError
_BAD_ARRAY_HEADER = SyntaxError, tokenize.TokenError, OverflowError


def is_pack(path: Path) -> bool:
    return (path / INDEX).is_file()


def require_room(path: Path) -> None:
    """Only an empty folder or an older pack may be written over."""
    if path.exists() and not is_pack(path) and (not path.is_dir() or any(path.iterdir())):
        raise SetupError(f"{path} exists and is not a pack; choose another path for the pack.")


def write_pack(model: Model, path: Path) -> None:
    require_room(path)
    path = path.resolve()
    leaves = {name: leaf for part in _PARTS for name, leaf in _leaves(part, getattr(model, part))}
    leaves |= {f"extras.{name}": array for name, array in model.extras.items()}
    arrays = {name: leaf for name, leaf in leaves.items() if isinstance(leaf, np.ndarray)}
    index = {
        "format_version": FORMAT_VERSION,
        "description": model.description.model_dump(mode="json"),
        "numbers": {name: leaf for name, leaf in leaves.items() if name not in arrays},
        "extras": list(model.extras),
        "arrays": _folder_name(arrays.values()),
    }
    with whole_folder(path, _install) as draft:
        (folder := draft / str(index["arrays"])).mkdir()
        for name, array in arrays.items():
            np.save(folder / f"{name}.npy", array)
        (draft / INDEX).write_text(json.dumps(index | {"digest": _digest(index)}, indent=1))


def open_pack(path: Path) -> Model:
    """Checks every byte, since the searches trust the arrays. That also brings them into memory."""
    arrays: list[NDArray[Any]] = []
    try:
        index = json.loads((path / INDEX).read_bytes())
        if index["format_version"] > FORMAT_VERSION:
            raise SetupError(f"{path} was written by a newer Dragoman; upgrade to open it.")
        if (digest := index.pop("digest")) != _digest(index):
            raise SetupError(
                f"{path / INDEX} was edited, but the arrays are ranked by its weights; "
                "export the pack, change that, and convert it again."
            )

        def leaf(name: str) -> Any:
            if name in index["numbers"]:
                return index["numbers"][name]
            arrays.append(
                np.asarray(np.load(path / index["arrays"] / f"{name}.npy", mmap_mode="r"))
            )
            return arrays[-1]

        hints = typing.get_type_hints(Model)
        parts = {part: _grow(part, hints[part], leaf) for part in _PARTS}
        extras = {name: leaf(f"extras.{name}") for name in index["extras"]}
        if _folder_name(arrays) != index["arrays"]:
            raise ValueError("its arrays do not match their digest")
        return Model(Description(**index["description"]), **parts, extras=extras, digest=digest)
    except (*_DAMAGE, *_BAD_ARRAY_HEADER) as error:
        raise SetupError(
            f"The pack {path} is damaged ({error}); copy or build it again."
        ) from error


def _folder_name(arrays: Iterable[NDArray[Any]]) -> str:
    """The name holds a digest of the arrays' bytes, in the order of the model's fields."""
    content = hashlib.sha256()
    for array in arrays:
        content.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return f"arrays-{content.hexdigest()[:16]}"


def _digest(index: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(index, sort_keys=True).encode()).hexdigest()


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if not hasattr(value, "_fields"):
        yield name, value
        return
    for field, inner in value._asdict().items():
        yield from _leaves(f"{name}.{field}", inner)


def _grow(name: str, kind: Any, leaf: Any) -> Any:
    if not hasattr(kind, "_fields"):
        return leaf(name)
    hints = typing.get_type_hints(kind)
    return kind(*(_grow(f"{name}.{field}", hint, leaf) for field, hint in hints.items()))


def _install(draft: Path, path: Path) -> None:
    if not is_pack(path):
        draft.replace(path)
        return
    [arrays] = (each.name for each in draft.glob("arrays-*"))
    (path / arrays).mkdir(exist_ok=True)
    for file in (draft / arrays).iterdir():
        file.replace(path / arrays / file.name)
    (draft / INDEX).replace(path / INDEX)
    for older in path.glob("arrays-*"):
        if older.name != arrays:
            shutil.rmtree(older)
