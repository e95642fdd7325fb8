"""Firefox's models as a worker serves them: announced at once, and loaded when first used."""

from pathlib import Path

from dragoman.base.errors import SetupError
from dragoman.neural.announcement import announcement, model_version, served_directions
from dragoman.neural.engine import NeuralEngine
from dragoman.neural.loading.families import firefox
from dragoman.neural.loading.marian_binary import MarianCheckpoint, MarianFiles, find_marian_files
from dragoman.neural.resources import SharedResources
from dragoman.worker.engine import Engine, ServedModel
from dragoman.worker.settings import ModelSettings

_OTHER_BYTES = 12 << 20  # for its vocabulary and its recorded passes


def on_demand(
    files: MarianFiles, size: int, name: str, model: ModelSettings, shared: SharedResources
) -> ServedModel:
    """`size` is that of the unpacked weights, which are in memory twice while they are checked."""
    precision = shared.device.precision
    version = model_version(files.digest(), model, precision)
    directions = served_directions(model, firefox.directions_of(files))
    announced = announcement(name, version, precision, directions, firefox.BEAM_SIZE)

    def load() -> Engine:
        engine = NeuralEngine(MarianCheckpoint(files), name, model, shared)
        if engine.model.version != version:
            raise SetupError(f"The files of {name} have changed; start the worker again.")
        return engine

    return ServedModel(announced, load, 2 * size + _OTHER_BYTES)


def folder_on_demand(model: ModelSettings, shared: SharedResources) -> ServedModel | None:
    """None unless the path is a folder of Marian's files. A damaged one is refused at once."""
    folder = Path(model.path).expanduser()
    if not folder.is_dir() or (files := find_marian_files(folder)) is None:
        return None
    checkpoint = MarianCheckpoint(files)
    firefox.read_architecture(checkpoint)
    name = model.name or folder.resolve().name
    return on_demand(checkpoint.files, checkpoint.size, name, model, shared)


def check_model(files: MarianFiles, pack: bool) -> None:
    """Refuses a model that could not be served. With `pack`, its first load will be a quick one."""
    checkpoint = MarianCheckpoint(files)
    family = firefox.load(checkpoint)
    if pack:
        from dragoman.neural.backends.cpu.weights import mapped_weights

        mapped_weights(family.architecture, checkpoint.digest)
