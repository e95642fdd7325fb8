"""Finds a model's folder, and downloads it from the Hugging Face hub the first time."""

import contextlib
import re
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from dragoman.base.errors import SetupError
from dragoman.files.cache_folder import cached_file
from dragoman.neural.loading.checkpoint import weight_files

_REVISIONS = {"google-t5/t5-small": "df1b051c49625cf57a3d0d8d3863ed4d13564fe4"}
_TEXT_FILES = ["*.json", "*.model", "*.spm"]
_SAFETENSORS, _PYTORCH = "model*.safetensors", "pytorch_model*.bin"
_COMMIT = re.compile(rb"[0-9a-f]{40}")
_CONVERTER = "SFconvertbot"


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
    pin = f"revisions/{quote(path, safe='')}"

    def write(file: BinaryIO) -> None:
        file.write(_download(name, revision or _REVISIONS.get(name)).name.encode())

    if not _COMMIT.fullmatch(cached_file(pin, write).read_bytes()):  # it is damaged
        cached_file(pin, write).unlink(missing_ok=True)
    commit = cached_file(pin, write).read_text()
    return name, _downloaded(name, commit) or _download(name, commit)


def _downloaded(name: str, commit: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(name, "config.json", revision=commit)
    with contextlib.suppress(SetupError):
        if isinstance(config, str) and weight_files(Path(config).parent):
            return Path(config).parent
    return None


def _download(name: str, revision: str | None) -> Path:
    """Takes safetensors if the model or the hub's conversion has them, or else PyTorch's files."""
    folder = _snapshot(name, revision, _SAFETENSORS)
    if not any(folder.glob(_SAFETENSORS)):
        if conversion := _conversion_of(name, folder.name):
            return _snapshot(name, conversion, _SAFETENSORS)
        if not any(_snapshot(name, folder.name, _PYTORCH).glob(_PYTORCH)):
            raise SetupError(
                f"{name} has no safetensors or PyTorch weights on the hub; name another model."
            )
    return folder


def _conversion_of(name: str, commit: str) -> str | None:
    """The commit in which the hub's own bot proposes safetensors for this one, if there is one."""
    from huggingface_hub import HfApi

    hub = HfApi()
    with contextlib.suppress(Exception):  # a mirror may have no discussions, and none is needed
        for each in hub.get_repo_discussions(
            name, author=_CONVERTER, discussion_type="pull_request"
        ):
            if each.author == _CONVERTER and each.status == "open":
                proposed, parent, *_ = hub.list_repo_commits(name, revision=each.git_reference)
                if parent.commit_id == commit:
                    return proposed.commit_id
    return None


def _snapshot(name: str, revision: str | None, weights: str) -> Path:
    from huggingface_hub import snapshot_download

    wanted = [*_TEXT_FILES, weights]
    try:
        return Path(
            snapshot_download(
                name, revision=revision, allow_patterns=wanted, ignore_patterns=["*/*"]
            )
        )
    except Exception as error:  # the hub's errors, its HTTP client's and the disk's
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise SetupError(
            f"{name} is not a folder and could not be downloaded from the hub ({cause}); "
            "check the name, the network and, for a private model, HF_TOKEN."
        ) from error
