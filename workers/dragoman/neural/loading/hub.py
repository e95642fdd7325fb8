"""Finds a model's folder, and downloads it from the Hugging Face hub the first time."""

import contextlib
from pathlib import Path
from urllib.parse import quote

from dragoman.base.errors import SetupError
from dragoman.files.cache_folder import cached_file
from dragoman.neural.loading.checkpoint import weight_files

_REVISIONS = {"google-t5/t5-small": "df1b051c49625cf57a3d0d8d3863ed4d13564fe4"}
_TEXT_FILES = ["*.json", "*.model", "*.spm"]
_WEIGHT_FILES = ["model*.safetensors", "pytorch_model*.bin"]  # in order of preference


def locate(path: str) -> tuple[str, Path]:
    """The model's name and folder.

    A hub name is pinned to the commit that it first downloaded, and needs no network after that.
    """
    folder = Path(path).expanduser()
    if folder.is_dir():
        return folder.resolve().name, folder
    if path.startswith(("/", ".", "~")) or folder.exists():
        raise SetupError(f"{path} is not a folder; give a model's folder or its name on the hub.")
    name, _, revision = path.partition("@")
    pin = cached_file(
        f"revisions/{quote(path, safe='')}",
        lambda file: file.write(_download(name, revision or _REVISIONS.get(name)).name.encode()),
    )
    commit = pin.read_text()
    return name, _downloaded(name, commit) or _download(name, commit)


def _downloaded(name: str, commit: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(name, "config.json", revision=commit)
    with contextlib.suppress(SetupError):
        if isinstance(config, str) and weight_files(Path(config).parent):
            return Path(config).parent
    return None


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    for weights in _WEIGHT_FILES:
        try:
            folder = Path(
                snapshot_download(
                    name,
                    revision=revision,
                    allow_patterns=[*_TEXT_FILES, weights],
                    ignore_patterns=["*/*"],
                )
            )
        except Exception as error:  # the hub's errors, its HTTP client's and the disk's
            cause = str(error).strip().partition("\n")[0].rstrip(".")
            raise SetupError(
                f"{name} is not a folder and could not be downloaded from the hub ({cause}); "
                "check the name, the network and, for a private model, HF_TOKEN."
            ) from error
        if any(folder.glob(weights)):
            return folder
    raise SetupError(
        f"{name} has no safetensors or PyTorch weights on the hub; name another model."
    )
