"""Lists the tensors in a safetensors or PyTorch file, to read one at a time, with no torch.

A PyTorch file is a pickle that describes tensors, beside their raw bytes: in a zip archive, or
before torch 1.6 one after the other. The pickle may name only the few things that describe a
tensor, each of which is replaced here by a plain record, so nothing in the file is ever run.
"""

import pickle
import struct
import zipfile
from collections import OrderedDict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open

from dragoman.base.errors import SetupError
from dragoman.neural.model.layers import Floats

_TYPES = {
    "FloatStorage": "float32",
    "HalfStorage": "float16",
    "BFloat16Storage": "bfloat16",
    "DoubleStorage": "float64",
    "LongStorage": "int64",
    "IntStorage": "int32",
    "ByteStorage": "uint8",
    "BoolStorage": "bool",
}
_OLD_MAGIC = 0x1950A86A20F9469CFC6C
_ZIP_HEADER = struct.Struct("<26xHH")  # of a member, ending in the lengths of what follows it


class StoredTensor(NamedTuple):
    """A tensor in a file, which takes no memory until it is read."""

    shape: Sequence[int]
    read: Callable[[], Floats]


def list_safetensors(path: Path) -> dict[str, StoredTensor]:
    def read(name: str) -> Floats:
        with safe_open(path, "numpy") as file:  # opened each time, so that its pages are let go
            if file.get_slice(name).get_dtype() == "BF16":
                _dtype("bfloat16")
            return np.asarray(file.get_tensor(name), np.float32)

    try:
        with safe_open(path, "numpy") as file:
            names = file.keys()
            return {x: StoredTensor(file.get_slice(x).get_shape(), partial(read, x)) for x in names}
    except SafetensorError as error:
        raise SetupError(f"{path} is damaged ({error}); copy it again.") from error


def list_pytorch(path: Path) -> dict[str, StoredTensor]:
    try:
        with path.open("rb") as file:
            is_zip = file.read(2) == b"PK"
            file.seek(0)
            views, starts = _index_zip(file) if is_zip else _index_old(file)
        tensors = {}
        for name, view in views.items():
            _mapped(path, starts[view.storage.key], view)  # which checks its bounds
            read = partial(_read, path, starts[view.storage.key], view)
            tensors[name] = StoredTensor(view.shape, read)
        return tensors
    except Exception as error:  # a bad pickle can raise almost anything
        raise SetupError(
            f"{path} is damaged or holds more than tensors; save it as safetensors."
        ) from error


class _Storage(NamedTuple):
    dtype: str
    key: str
    length: int


class _View(NamedTuple):
    storage: _Storage
    offset: int  # in elements, as are the strides
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.storages: dict[str, _Storage] = {}

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda storage, offset, shape, strides, *_: _View(
                storage, offset, shape, strides
            )
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda view, *_: view
        if module == "torch" and name in _TYPES:
            return _TYPES[name]
        raise pickle.UnpicklingError(f"{module}.{name}")

    def persistent_load(self, saved: Any) -> _Storage:
        _, dtype, key, _, length, *_ = saved
        if dtype not in _TYPES.values():
            raise pickle.UnpicklingError(dtype)
        return self.storages.setdefault(key, _Storage(dtype, key, length))


def _index_zip(file: IO[bytes]) -> tuple[dict[str, _View], dict[str, int]]:
    """The tensors, and where each storage starts. torch does not compress the members."""
    archive, starts = zipfile.ZipFile(file), {}
    [description] = [name for name in archive.namelist() if name.endswith("/data.pkl")]
    with archive.open(description) as content:
        views = (unpickler := _Unpickler(content)).load()
    for key, storage in unpickler.storages.items():
        member = archive.getinfo(f"{description.removesuffix('.pkl')}/{key}")
        size = storage.length * _dtype(storage.dtype).itemsize
        if member.compress_type != zipfile.ZIP_STORED or member.file_size < size:
            raise ValueError(key)
        file.seek(member.header_offset)
        lengths = _ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size))
        starts[key] = file.tell() + sum(lengths)
    return views, starts


def _index_old(file: IO[bytes]) -> tuple[dict[str, _View], dict[str, int]]:
    """Five pickles come first. Then each storage follows its length."""
    magic, _version, _system = (_Unpickler(file).load() for _ in range(3))
    if magic != _OLD_MAGIC:
        raise ValueError(magic)
    views = (unpickler := _Unpickler(file)).load()
    keys, starts = _Unpickler(file).load(), {}
    place = file.tell()
    for key in keys:
        storage, starts[key] = unpickler.storages[key], place + 8
        place = starts[key] + storage.length * _dtype(storage.dtype).itemsize
    return views, starts


def _mapped(path: Path, start: int, view: _View) -> np.ndarray:
    dtype = _dtype(view.storage.dtype)
    storage = np.memmap(path, np.uint8, "r", start, (view.storage.length * dtype.itemsize,))
    strides = [stride * dtype.itemsize for stride in view.strides]
    return np.ndarray(view.shape, dtype, storage, view.offset * dtype.itemsize, strides)


def _read(path: Path, start: int, view: _View) -> Floats:
    return np.array(_mapped(path, start, view), np.float32, order="C")


def _dtype(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        import ml_dtypes  # noqa: F401  (teaches NumPy the type, and is slow to load)
    return np.dtype(name)
