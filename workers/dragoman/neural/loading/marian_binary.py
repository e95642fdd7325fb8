"""Reads the binary files in which Marian, and so Firefox, keeps a model.

A file is little-endian. It has a version and a count of tensors; four lengths for each tensor; all
the names; all the shapes; some padding; and then each tensor's data.
"""

import hashlib
import json
import math
import re
import struct
import zlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml
from numpy.typing import NDArray
from xopen import xopen

from dragoman.base.errors import SetupError
from dragoman.neural.loading.checkpoint import optional_json
from dragoman.neural.model.layers import Floats, Matrix

_FLOAT32, _INTGEMM8, _BYTES = 0x404, 0x4101, 0x101
_CONFIG = "special:model.yml"
_LARGEST_WEIGHT = 1e4  # far above any trained one; random bytes read as floats exceed it
_PAIR_IN_NAME = re.compile(r"model\.([a-z]{2})-?([a-z]{2})\.")


class MarianFiles(NamedTuple):
    """The files of one model, each plain or compressed."""

    model: Path
    source_vocabulary: Path
    target_vocabulary: Path  # the same file, unless the two sides differ
    sha256: str = ""  # of the unpacked model, if anything states it
    pair: tuple[str, str] | None = None  # in Mozilla's codes, if a registry states it

    def digest(self) -> str:
        """Of the unpacked content. The model's file is not read if its hash is stated."""
        hashes = {
            path: _sha256(_read(path)) for path in {self.source_vocabulary, self.target_vocabulary}
        }
        model = self.sha256 or _sha256(_read(self.model))
        facts = model, hashes[self.source_vocabulary], hashes[self.target_vocabulary]
        return _sha256(json.dumps(facts).encode())


class _Tensor(NamedTuple):
    kind: int
    shape: tuple[int, ...]
    start: int
    size: int  # in bytes, with its padding


def find_marian_files(folder: Path) -> MarianFiles | None:
    """None unless the folder has a model.*.bin, as Mozilla names its models."""
    if (folder / "config.json").exists() or not (models := _named(folder, r"model\..*bin")):
        return None
    shared = _named(folder, r"vocab.*\.spm")
    sides = [_named(folder, rf"{side}vocab.*\.spm") or shared for side in ("src", "trg")]
    if any(len(found) != 1 for found in (models, *sides)):
        raise SetupError(
            f"{folder} should hold one model.*.bin, with one vocab.*.spm or else one srcvocab and "
            "one trgvocab; copy the whole model into a folder of its own."
        )
    return MarianFiles(models[0], sides[0][0], sides[1][0], str(_metadata(folder).get("hash", "")))


def stated_pair(files: MarianFiles) -> tuple[str, str] | None:
    """The languages in metadata.json, or else in a name such as model.pten.intgemm.alphas.bin."""
    metadata = _metadata(files.model.parent)
    if "sourceLanguage" in metadata and "targetLanguage" in metadata:
        return str(metadata["sourceLanguage"]), str(metadata["targetLanguage"])
    found = _PAIR_IN_NAME.match(files.model.name)
    return (found[1], found[2]) if found else None


class MarianCheckpoint:
    """A Marian model's config and tensors. Every size is checked before it is used."""

    def __init__(self, files: MarianFiles) -> None:
        content = _read(files.model)
        self.files = files._replace(sha256=files.sha256 or _sha256(content))
        self.digest = self.files.digest()
        self.size = len(content)
        self._content: bytes | None = self._checked(content) if files.sha256 else content
        try:
            self._tensors = _read_index(content)
        except (struct.error, ValueError) as error:
            raise self.damaged("it is cut short, or is not a Marian model") from error

    @cached_property
    def config(self) -> dict[str, Any]:
        tensor = self._tensor(_CONFIG)
        text = self._data(tensor).tobytes().rstrip(b"\0")
        try:
            config = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        except (yaml.YAMLError, ValueError):
            config = None
        if tensor.kind != _BYTES or not isinstance(config, dict):
            raise self.damaged("its config cannot be read")
        return config

    def has(self, name: str) -> bool:
        return name in self._tensors

    def shape(self, name: str) -> tuple[int, ...]:
        return self._tensor(name).shape

    def vector(self, size: int, *names: str) -> Floats:
        """The named vectors, each of that size, end to end."""
        return np.concatenate(
            [self._floats(self._sized(name, (1, size)), name)[0] for name in names]
        )

    def matrix(self, inputs: int, outputs: int, *names: str) -> Matrix:
        """The named layers' weights, stacked as [outputs, inputs]. They are read on demand."""
        tensors = {name: self._sized(name, (inputs, outputs)) for name in names}

        def read() -> Floats:
            parts = []
            for name, tensor in tensors.items():
                stored = self._floats(tensor, name)
                # An int8 matrix is stored transposed, though its shape does not say so.
                parts.append(
                    stored.reshape(outputs, inputs) if tensor.kind == _INTGEMM8 else stored.T
                )
            return np.concatenate(parts)

        return Matrix(names[0], read)

    def embedding(self, name: str, width: int) -> Matrix:
        tensor = self._sized(name, (self.shape(name)[0], width))
        return Matrix(name, lambda: self._floats(tensor, name))

    def release(self) -> None:
        """Frees the file's bytes. They are read again if another matrix is asked for."""
        self._content = None

    def damaged(self, problem: str) -> SetupError:
        return SetupError(f"{self.files.model} is damaged ({problem}); fetch or copy it again.")

    def _checked(self, content: bytes) -> bytes:
        if _sha256(content) != self.files.sha256:
            raise self.damaged("it does not have the hash that was published for it")
        return content

    def _tensor(self, name: str) -> _Tensor:
        if name not in self._tensors:
            raise self.damaged(f"it lacks {name}")
        return self._tensors[name]

    def _sized(self, name: str, shape: tuple[int, int]) -> _Tensor:
        tensor, count = self._tensor(name), math.prod(shape)
        if tensor.kind not in (_FLOAT32, _INTGEMM8):
            raise SetupError(
                f"{self.files.model} holds {name} as type {tensor.kind:#x}; use a model whose "
                "weights are float32 or intgemm8."
            )
        needed = 4 * count if tensor.kind == _FLOAT32 else count + 4
        if tensor.shape != shape or tensor.size < needed:
            raise self.damaged(f"the size of {name} does not fit its config")
        return tensor

    def _data(self, tensor: _Tensor) -> NDArray[np.uint8]:
        if self._content is None:
            self._content = self._checked(_read(self.files.model))
        return np.frombuffer(self._content, np.uint8, tensor.size, tensor.start)

    def _floats(self, tensor: _Tensor, name: str) -> Floats:
        data, count = self._data(tensor), math.prod(tensor.shape)
        if tensor.kind == _FLOAT32:
            values = data[: 4 * count].view("<f4").copy()
            is_sound = bool((np.abs(values) < _LARGEST_WEIGHT).all())
        else:
            [levels_per_unit] = struct.unpack_from("<f", data.data, count)
            is_sound = 128 / _LARGEST_WEIGHT < levels_per_unit < math.inf
            values = data[:count].view(np.int8) * np.float32(1 / levels_per_unit if is_sound else 0)
        if not is_sound:
            raise self.damaged(f"{name} holds impossible values")
        return values.reshape(tensor.shape)


def _read_index(content: bytes) -> dict[str, _Tensor]:
    version, count = struct.unpack_from("<QQ", content)
    if version != 1 or 32 * count > len(content):
        raise ValueError(version)
    headers = list(struct.iter_unpack("<4Q", content[16 : 16 + 32 * count]))
    if sum(name + 4 * axes + size for name, _, axes, size in headers) > len(content):
        raise ValueError(count)
    place, names, shapes = 16 + 32 * count, [], []
    for length, _, _, _ in headers:
        names.append(content[place : place + length].rstrip(b"\0").decode())
        place += length
    for _, _, axes, _ in headers:
        shapes.append(struct.unpack_from(f"<{axes}I", content, place) or (0,))
        place += 4 * axes
    place += 8 + struct.unpack_from("<Q", content, place)[0]
    tensors = {}
    for name, shape, (_, kind, _, size) in zip(names, shapes, headers, strict=True):
        tensors[name] = _Tensor(kind, shape, place, size)
        place += size
    if place != len(content):
        raise ValueError(place)
    return tensors


def _named(folder: Path, pattern: str) -> Sequence[Path]:
    """The files of such a name, leaving out a compressed copy of one that is also there plain."""
    paths = [path for path in folder.iterdir() if re.fullmatch(rf"{pattern}(\.gz)?", path.name)]
    return [path for path in paths if path.suffix != ".gz" or path.with_suffix("") not in paths]


def _metadata(folder: Path) -> dict[str, Any]:
    return optional_json(folder / "metadata.json")


def _read(path: Path) -> bytes:
    try:
        with xopen(path, "rb", threads=0) as file:
            return file.read()
    except (OSError, EOFError, zlib.error) as error:
        raise SetupError(f"{path} is missing or damaged; fetch or copy it again.") from error


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
