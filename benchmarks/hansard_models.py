"""Trains the LSTM and the small Transformer on the Hansards, for a fixed time on one core."""

import argparse
import logging
import time
from pathlib import Path

from dragoman.neural.trained.description import Shape
from dragoman.training.neural.recipe import Data, train_network
from dragoman.training.neural.sections import SectionedText
from dragoman.training.neural.settings import Budget, Recipe
from dragoman.training.parallel_text import ParallelText
from dragoman.training.storage import workspace_for

MODELS = Path(__file__).parent.parent / ".tools" / "models"


def hansard(data, *names):
    return SectionedText(ParallelText(tuple(data / "hansard" / name for name in names), "en", "fr"))


def train(arguments):
    """The budget is of CPU time, so that other work on the machine does not change the result."""
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.INFO)
    texts = [hansard(arguments.data, "train.en.xz", "train.fr.xz")]
    data = Data(texts, hansard(arguments.data, "dev.en", "dev.fr"))
    output = arguments.models / f"hansard-{arguments.architecture}"
    recipe = Recipe(shape=Shape(architecture=arguments.architecture))
    budget = Budget(minutes=arguments.minutes, threads=1, device="cpu")
    with workspace_for(output, output.with_suffix(".work")) as workspace:
        train_network(workspace, data, output, recipe, budget, time.process_time)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--models", type=Path, default=MODELS)
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("train")
    command.add_argument("architecture", choices=["lstm", "gru", "transformer"])
    command.add_argument("--minutes", type=float, default=90)
    command.set_defaults(run=train)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
