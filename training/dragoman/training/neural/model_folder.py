"""Writes a trained model: its description, vocabulary and weights, and its learning curve."""

import csv
import shutil
from collections.abc import Sequence
from pathlib import Path

from safetensors.torch import save

from dragoman.base.errors import SetupError
from dragoman.files.atomic import whole_folder
from dragoman.neural.trained.description import VOCABULARY_FILE, Description
from dragoman.training.neural.checkpoints import Point, Weights

_FILES = {"config.json", "model.safetensors", VOCABULARY_FILE, "curve.csv", "curve.png"}


def require_room(path: Path) -> None:
    """Only an empty folder or an earlier trained model may be written over."""
    if path.exists() and (
        not path.is_dir() or {each.name for each in path.iterdir()} not in (set(), _FILES)
    ):
        raise SetupError(f"{path} holds other files; choose another path for the model.")


def write_network(
    folder: Path, description: Description, vocabulary: Path, weights: Weights
) -> None:
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(description.model_dump_json(indent=2), "utf-8")
    shutil.copyfile(vocabulary, folder / VOCABULARY_FILE)
    (folder / "model.safetensors").write_bytes(save(weights))


def write_model(
    path: Path, description: Description, vocabulary: Path, weights: Weights, curve: Sequence[Point]
) -> None:
    """The folder appears only when it is whole."""
    require_room(path := path.resolve())
    with whole_folder(path, _swap) as draft:
        write_network(draft, description, vocabulary, weights)
        _write_curve(draft, curve)


def _swap(draft: Path, path: Path) -> None:
    if path.exists():
        path.rename(draft.with_name(f"{draft.name}.old"))
    draft.rename(path)


def _write_curve(folder: Path, curve: Sequence[Point]) -> None:
    from matplotlib.figure import Figure

    with (folder / "curve.csv").open("w", newline="") as file:
        table = csv.DictWriter(file, list(Point.model_fields))
        table.writeheader()
        table.writerows(point.model_dump() for point in curve)
    panels = {"Loss": ["training_loss", "dev_loss"]}
    panels |= {"Dev BLEU": ["bleu"]} if curve[0].bleu is not None else {}
    panels |= {"Dev accuracy": ["accuracy"]} if curve[0].accuracy is not None else {}
    figure = Figure((4 * len(panels), 3), layout="constrained")
    for axes, title in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        for name in panels[title]:
            values = [getattr(point, name) for point in curve]
            axes.plot([point.epochs for point in curve], values, ".-", label=name.partition("_")[0])
        axes.set(title=title, xlabel="passes over the corpus")
        axes.grid(alpha=0.3)
    figure.axes[0].legend()
    figure.savefig(folder / "curve.png", dpi=110)
