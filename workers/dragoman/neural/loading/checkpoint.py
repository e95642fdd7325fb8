"""A Hugging Face checkpoint folder: its settings, its tensors and the digest of its content."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from dragoman.base.errors import SetupError
from dragoman.neural.loading.tensor_files import StoredTensor, list_pytorch, list_safetensors
from dragoman.neural.model.layers import Floats, Matrix

# Besides the weights, the files that can change a translation.
_TEXT_FILES = (
    "added_tokens.json",
    "config.json",
    "generation_config.json",
    "sentencepiece.bpe.model",
    "source.spm",
    "special_tokens_map.json",
    "spiece.model",
    "target.spm",
    "target_vocab.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.json",
)


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise SetupError(f"Cannot read {path} ({error.strerror}); copy the whole model.") from error
    except ValueError as error:
        raise SetupError(f"{path} is not valid JSON ({error}); copy it again.") from error
    if not isinstance(content, dict):
        raise SetupError(f"{path} does not hold a JSON object; copy it again.")
    return content


def optional_json(path: Path) -> dict[str, Any]:
    return read_json(path) if path.exists() else {}


def weight_files(folder: Path) -> list[Path]:
    for name in "model.safetensors", "pytorch_model.bin":
        index = folder / f"{name}.index.json"
        names = sorted(set(read_json(index)["weight_map"].values())) if index.exists() else [name]
        if all((folder / shard).exists() for shard in names):
            return [folder / shard for shard in names]
    raise SetupError(
        f"{folder} has no complete model.safetensors or pytorch_model.bin; copy the whole model."
    )


class Checkpoint:
    """A Hugging Face model's folder, whose tensors are read only when they are asked for."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.config = read_json(folder / "config.json")
        self._matrices: dict[tuple[str, ...], Matrix] = {}

    def optional_json(self, name: str) -> dict[str, Any]:
        return optional_json(self.folder / name)

    @cached_property
    def digest(self) -> str:
        """Of the content alone: the same wherever the folder is copied."""
        texts = [self.folder / name for name in _TEXT_FILES if (self.folder / name).exists()]
        digests = [(path.name, _file_digest(path)) for path in weight_files(self.folder) + texts]
        return hashlib.sha256(json.dumps(digests).encode()).hexdigest()

    def has(self, name: str) -> bool:
        return name in self._tensors

    def first(self, *names: str) -> str:
        """Of tensors that are tied together, a checkpoint may keep any one."""
        return next((name for name in names if self.has(name)), names[0])

    def read(self, *names: str) -> Floats:
        """The named tensors, stacked along their first axis."""
        return _stacked([self._tensor(name) for name in names])

    def shape(self, name: str) -> Sequence[int]:
        return self._tensor(name).shape

    def matrix(self, *names: str) -> Matrix:
        """Read later, if at all. The same names give the same object."""
        if names not in self._matrices:
            tensors = [self._tensor(name) for name in names]
            self._matrices[names] = Matrix(names[0], partial(_stacked, tensors))
        return self._matrices[names]

    def _tensor(self, name: str) -> StoredTensor:
        if not self.has(name):
            raise SetupError(f"The weights in {self.folder} lack {name}; check its config.json.")
        return self._tensors[name]

    @cached_property
    def _tensors(self) -> dict[str, StoredTensor]:
        tensors: dict[str, StoredTensor] = {}
        for path in weight_files(self.folder):
            tensors |= list_pytorch(path) if path.suffix == ".bin" else list_safetensors(path)
        return tensors


def _stacked(tensors: Sequence[StoredTensor]) -> Floats:
    parts = [tensor.read() for tensor in tensors]
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
