"""A model with no parallel text: a teacher translates the user's own sentences first."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from tqdm import tqdm

from dragoman.base.errors import SetupError
from dragoman.files.lines import read_lines
from dragoman.phrase.formats.pack import require_room
from dragoman.text.sentences import sentence_spans
from dragoman.training.corpus import chunks
from dragoman.training.parallel_text import ParallelText
from dragoman.training.phrase_model import TrainingSettings, run_steps
from dragoman.training.storage import Workspace, workspace_for

# Gives each sentence's translation, or a blank for one that is not to be learned from.
Teacher = Callable[[list[str]], list[str]]

_SENTENCES_PER_STEP = 5000  # the most that a killed run translates again
_SENTENCES_PER_CALL = 500


def distill(
    paths: Sequence[Path],
    source: str,
    target: str,
    teacher: Teacher,
    teacher_name: str,
    output: Path,
    settings: TrainingSettings | None = None,
    work: Path | None = None,
) -> None:
    """`teacher_name` should change with anything that changes its translations."""
    require_room(output)
    with workspace_for(output, work) as workspace:
        text = teach(workspace, paths, source, target, teacher, teacher_name)
        run_steps(workspace, text, output, None, (), settings or TrainingSettings())


def teach(
    workspace: Workspace,
    paths: Sequence[Path],
    source: str,
    target: str,
    teacher: Teacher,
    teacher_name: str,
) -> ParallelText:
    total = sum(1 for _ in _distinct_sentences(paths, source))
    if not total:
        raise SetupError(f"{paths[0]} has no sentences; give a file of text.")

    def translate(sentences: list[str], folder: Path) -> None:
        with (folder / "pairs.tsv").open("w", encoding="utf-8") as file:
            for some in chunks(sentences, _SENTENCES_PER_CALL):
                for pair in zip(some, teacher(some), strict=True):
                    print(*(" ".join(side.split()) for side in pair), sep="\t", file=file)
                progress.update(len(some))

    def gather(folder: Path) -> None:
        with (folder / "pairs.tsv").open("wb") as file:
            file.writelines((part / "pairs.tsv").read_bytes() for part in parts)

    parts = []
    with tqdm(desc="Translating", total=total, unit=" sentences", disable=None) as progress:
        for number, sentences in enumerate(
            chunks(_distinct_sentences(paths, source), _SENTENCES_PER_STEP)
        ):
            inputs = sentences, source, target, teacher_name
            parts.append(workspace.step(f"teacher-{number}", inputs, partial(translate, sentences)))
            progress.update(number * _SENTENCES_PER_STEP + len(sentences) - progress.n)
    pairs = workspace.step("pairs", [part.name for part in parts], gather) / "pairs.tsv"
    return ParallelText((pairs,), source, target)


def _distinct_sentences(paths: Sequence[Path], language: str) -> Iterator[str]:
    seen: set[int] = set()
    for path in paths:
        for line in read_lines(path):
            for sentence in (line[start:end] for start, end in sentence_spans(line, language)):
                if hash(sentence) not in seen and any(map(str.isalpha, sentence)):
                    seen.add(hash(sentence))
                    yield sentence
