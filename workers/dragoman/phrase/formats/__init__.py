"""The ways in which a model is stored."""

from pathlib import Path

from dragoman.base.errors import SetupError
from dragoman.files.lines import read_lines
from dragoman.phrase.formats.config_lines import config_lines
from dragoman.phrase.formats.pack import is_pack, open_pack
from dragoman.phrase.model import Model


def load_model(path: Path, language_model: Path | None = None) -> Model:
    """A pack, a moses.ini, a Joshua config, or a bare table, which alone takes a language model."""
    if path.is_dir():
        if not is_pack(path):
            raise SetupError(f"{path} has no pack.json; give a pack, or the model's config file.")
    elif "|||" in (first := _first_line(path)) and "=" not in first.partition("|||")[0][1:]:
        from dragoman.phrase.formats.bare_table import read_bare_table

        return read_bare_table(path, language_model)
    if language_model:
        raise SetupError(f"{path} names its own language model; leave out --lm.")
    if path.is_dir():
        return open_pack(path)
    from dragoman.phrase.formats.joshua_config import read_joshua_config
    from dragoman.phrase.formats.moses_ini import read_moses_ini

    is_ini = any(line.text.startswith("[") for line in config_lines(path))
    return read_moses_ini(path) if is_ini else read_joshua_config(path)


def _first_line(path: Path) -> str:
    lines = (line.strip() for line in read_lines(path))
    return next((line for line in lines if line and not line.startswith("#")), "")
