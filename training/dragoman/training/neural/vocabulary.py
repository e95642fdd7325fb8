"""Learns one SentencePiece vocabulary for both languages."""

import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from sentencepiece import SentencePieceTrainer

from dragoman.base.errors import SetupError
from dragoman.neural.trained.description import END, PAD, START, UNKNOWN, VOCABULARY_FILE


def learn_vocabulary(sentences: Sequence[str], size: int, folder: Path, threads: int) -> Path:
    """A rare character is spelled in bytes, so no text is unknown."""
    (rules := folder / "rules.tsv").write_text("".join(_rules()))
    try:
        with (folder / VOCABULARY_FILE).open("wb") as file:
            SentencePieceTrainer.train(
                sentence_iterator=iter(sentences),
                model_writer=file,
                model_type="bpe",
                vocab_size=size,
                hard_vocab_limit=False,
                character_coverage=0.9998,
                byte_fallback=True,
                split_digits=True,
                normalization_rule_tsv=str(rules),
                pad_id=PAD,
                unk_id=UNKNOWN,
                bos_id=START,
                eos_id=END,
                num_threads=threads,
                minloglevel=2,
            )
    except RuntimeError as error:
        if "required_chars" not in str(error):
            raise
        raise SetupError(
            f"A vocabulary of {size} cannot hold the corpus's characters; raise --vocabulary."
        ) from error
    return _without_paths(folder / VOCABULARY_FILE)


def _rules() -> Iterator[str]:
    """Plain spaces and apostrophes, and composed accents.

    The usual NFKC rules would have the model write m2 for m², and Latin commas in Chinese.
    """
    yield "2019\t27\n"
    for code in range(0x10000):
        apart = unicodedata.normalize("NFD", character := chr(code))
        if character.isspace() and character != " ":
            yield f"{code:X}\t20\n"
        elif apart != character == unicodedata.normalize("NFC", apart):
            yield " ".join(f"{ord(each):X}" for each in apart) + f"\t{code:X}\n"


def _without_paths(path: Path) -> Path:
    """The file would otherwise tell everyone who is given the model where it was trained."""
    from sentencepiece.sentencepiece_model_pb2 import ModelProto

    model = ModelProto.FromString(path.read_bytes())
    model.normalizer_spec.ClearField("normalization_rule_tsv")
    path.write_bytes(model.SerializeToString())
    return path
