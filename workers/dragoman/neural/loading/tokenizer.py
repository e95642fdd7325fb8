"""Text to token ids and back, from whichever tokenizer files a checkpoint has."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from sentencepiece import SentencePieceProcessor

from dragoman.base.errors import SetupError

UNKNOWN = "\ufffd"  # stands for the unknown token in decoded text
_SPACE = "\u2581"  # SentencePiece's sign for a space
_UNKNOWN_PIECE = "<unk>"
_CONTROL = re.compile(r"</?s>|<(pad|unk|mask|extra_id_\d+)>")
_BYTE = re.compile(r"<0x([0-9A-F]{2})>")


class Pieces(NamedTuple):
    """A way to cut text into pieces, and those pieces' ids."""

    split: Callable[[str], list[str]]  # a stretch outside the vocabulary comes back as it was
    ids: Mapping[str, int]


def from_sentencepiece(path: Path) -> Pieces:
    try:
        model = SentencePieceProcessor(model_file=str(path))
    except (OSError, RuntimeError) as error:
        raise SetupError(f"{path} is missing or damaged; copy the whole model.") from error
    pieces = model.id_to_piece(list(range(len(model))))
    return Pieces(model.encode_as_pieces, {piece: index for index, piece in enumerate(pieces)})


def from_tokenizer_json(path: Path) -> Pieces:
    import tokenizers

    try:
        model = tokenizers.Tokenizer.from_file(str(path))
    except Exception as error:  # the library raises nothing narrower
        raise SetupError(f"{path} is missing or damaged; copy the whole model.") from error
    model.no_truncation()
    model.no_padding()
    model.encode_special_tokens = True

    def split(text: str) -> list[str]:
        encoding = model.encode(text, add_special_tokens=False)
        return [
            text[start:end] if piece == _UNKNOWN_PIECE else piece
            for piece, (start, end) in zip(encoding.tokens, encoding.offsets, strict=True)
        ]

    return Pieces(split, model.get_vocab())


class Piece(NamedTuple):
    """One token of a text, and where it starts."""

    token: int
    start: int  # in the text; only near the truth where normalising changes a word's length


class Tokenizer:
    """Turns text into token ids and back.

    Text never yields a control or language token, however much it looks like one.
    """

    def __init__(
        self, source: Pieces, target: Pieces | None = None, language_tokens: Collection[str] = ()
    ) -> None:
        self._source, self._target = source, target or source
        self.ids, target_ids = source.ids, self._target.ids
        self.target_ids = target_ids
        self.word_starts = {index for piece, index in target_ids.items() if piece[:1] == _SPACE}
        self.as_target = {
            i: target_ids[piece] for piece, i in self.ids.items() if piece in target_ids
        }
        self._special = {*language_tokens, *filter(_CONTROL.fullmatch, {*self.ids, *target_ids})}
        self._spellings = {
            index: _spelling(piece)
            for piece, index in target_ids.items()
            if piece not in self._special
        }
        # Every character that the model can write.
        self.alphabet = frozenset(b"".join(self._spellings.values()).decode(errors="ignore"))
        self._spellings[target_ids[_UNKNOWN_PIECE]] = UNKNOWN.encode()
        self._unknown = self.ids[_UNKNOWN_PIECE]

    def encode(self, text: str) -> list[int]:
        return [self.ids.get(piece, self._unknown) for piece in self._split(self._source, text)]

    def encode_target(self, text: str) -> list[int]:
        unknown = self.target_ids[_UNKNOWN_PIECE]
        return [self.target_ids.get(piece, unknown) for piece in self._split(self._target, text)]

    def pieces(self, text: str) -> list[Piece]:
        return self._placed(self._source, text)

    def target_pieces(self, text: str) -> list[Piece]:
        return self._placed(self._target, text)

    def decode(self, tokens: Sequence[int]) -> str:
        spelled = b"".join([self._spellings.get(token, b"") for token in tokens])
        return " ".join(spelled.decode(errors="replace").split())

    def _split(self, side: Pieces, text: str) -> list[str]:
        pieces = side.split(text)
        if self._special.isdisjoint(pieces):
            return pieces
        return [part for piece in pieces for part in (piece if piece in self._special else [piece])]

    def _placed(self, side: Pieces, text: str) -> list[Piece]:
        placed = []
        for run in re.finditer(r"\S+", text):
            start = run.start()
            for piece in self._split(side, run[0]):
                placed.append(
                    Piece(side.ids.get(piece, side.ids[_UNKNOWN_PIECE]), min(start, run.end() - 1))
                )
                start += len(piece.lstrip(_SPACE))
        return placed


def _spelling(piece: str) -> bytes:
    byte = _BYTE.fullmatch(piece)
    return bytes.fromhex(byte[1]) if byte else piece.replace(_SPACE, " ").encode()
