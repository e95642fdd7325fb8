"""A Hugging Face checkpoint folder: its settings, its tensors and the digest of its content."""

import hashlib
import json
from functools import cache, cached_property
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from safetensors import SafetensorError, safe_open

from dragoman.base.errors import SetupError
from dragoman.files.cache_folder import cached_file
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
        self._file_digest = cache(_file_digest)
        self._matrices: dict[tuple[str, ...], Matrix] = {}

    def optional_json(self, name: str) -> dict[str, Any]:
        return read_json(self.folder / name) if (self.folder / name).exists() else {}

    @cached_property
    def digest(self) -> str:
        """Of the content alone: the same wherever the folder is copied."""
        texts = [self.folder / name for name in _TEXT_FILES if (self.folder / name).exists()]
        digests = [
            (path.name, self._file_digest(path)) for path in weight_files(self.folder) + texts
        ]
        return hashlib.sha256(json.dumps(digests).encode()).hexdigest()

    def has(self, name: str) -> bool:
        return name in self._locations

    def first(self, *names: str) -> str:
        """Of tensors that are tied together, a checkpoint may keep any one."""
        return next((name for name in names if self.has(name)), names[0])

    def read(self, *names: str) -> Floats:
        """The named tensors, stacked along their first axis."""
        parts = []
        for name in names:
            with self._open(name) as file:  # opened each time, so that its pages are let go
                if file.get_slice(name).get_dtype() == "BF16":
                    import ml_dtypes  # noqa: F401  (teaches NumPy the type, and is slow to load)
                parts.append(np.asarray(file.get_tensor(name), np.float32))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def shape(self, name: str) -> list[int]:
        with self._open(name) as file:
            return list(file.get_slice(name).get_shape())

    def matrix(self, *names: str) -> Matrix:
        """Read later, if at all. The same names give the same object."""
        return self._matrices.setdefault(names, Matrix(names[0], lambda: self.read(*names)))

    def _open(self, name: str) -> Any:
        if not self.has(name):
            raise SetupError(f"The weights in {self.folder} lack {name}; check its config.json.")
        return safe_open(self._locations[name], "numpy")

    @cached_property
    def _locations(self) -> dict[str, Path]:
        locations: dict[str, Path] = {}
        for path in weight_files(self.folder):
            readable = self._converted(path) if path.suffix == ".bin" else path
            try:
                locations |= dict.fromkeys(safe_open(readable, "numpy").keys(), readable)
            except SafetensorError as error:
                raise SetupError(f"{path} is damaged ({error}); copy it again.") from error
        return locations

    def _converted(self, path: Path) -> Path:
        """A PyTorch file as safetensors, made once, so that later starts need no torch."""

        def write(file: BinaryIO) -> None:
            import torch
            from safetensors.torch import save

            try:
                tensors = torch.load(path, map_location="cpu", weights_only=True)
                copies = {name: tensor.contiguous().clone() for name, tensor in tensors.items()}
            except Exception as error:  # torch names no type for a bad file
                raise SetupError(
                    f"{path} is damaged or holds more than tensors; save it as safetensors."
                ) from error
            file.write(save(copies))

        return cached_file(f"converted/{self._file_digest(path)[:32]}.safetensors", write)


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
