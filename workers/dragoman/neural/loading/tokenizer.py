"""Text to token ids and back, from whichever tokenizer files a checkpoint has."""

import re
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from sentencepiece import SentencePieceProcessor
from xopen import xopen

from dragoman.base.errors import SetupError

UNKNOWN = "\ufffd"  # stands for the unknown token in decoded text
_SPACE = "\u2581"  # SentencePiece's sign for a space
_UNKNOWN_PIECE = "<unk>"
_CONTROL = re.compile(r"</?s>|<(pad|unk|mask|extra_id_\d+)>")
_PIECES_CHECKED, _LEAST_COVERED = 1000, 0.8  # files that fit each other cover over 99%
_BYTE = re.compile(r"<0x([0-9A-F]{2})>")


class Pieces(NamedTuple):
    """A way to cut text into pieces, and those pieces' ids."""

    split: Callable[[str], list[str]]  # a stretch outside the vocabulary comes back as it was
    ids: Mapping[str, int]
    piece_of: Callable[[int], str] | None = None  # the inverse of `ids`, if that needs no table


class _SentencePieceIds(Mapping[str, int]):
    """Asks the library, where a dict of the vocabulary would take megabytes for each model."""

    def __init__(self, model: SentencePieceProcessor) -> None:
        self._model, self._unknown = model, model.unk_id()

    def __getitem__(self, piece: str) -> int:
        index: int = self._model.piece_to_id(piece)
        if index == self._unknown and piece != _UNKNOWN_PIECE:
            raise KeyError(piece)
        return index

    def __iter__(self) -> Iterator[str]:
        yield from self._model.id_to_piece(list(range(len(self))))

    def __len__(self) -> int:
        return len(self._model)


def from_sentencepiece(path: Path) -> Pieces:
    """The file may be compressed."""
    try:
        with xopen(path, "rb", threads=0) as file:
            model = SentencePieceProcessor(model_proto=file.read())
        size = len(model)
        model.encode("a")  # raises if the file was empty
    except (OSError, EOFError, RuntimeError, ValueError, zlib.error) as error:
        raise SetupError(f"{path} is missing or damaged; copy the whole model.") from error
    return Pieces(
        model.encode_as_pieces,
        _SentencePieceIds(model),
        lambda index: model.id_to_piece(index) if index < size else "<pad>",
    )


def with_own_ids(path: Path, ids: Mapping[str, int]) -> Pieces:
    """A SentencePiece model whose pieces are numbered by a separate vocabulary."""
    pieces = from_sentencepiece(path)
    commonest = list(islice(pieces.ids, _PIECES_CHECKED))
    if sum(piece in ids for piece in commonest) < _LEAST_COVERED * len(commonest):
        raise SetupError(
            f"{path} does not fit the vocabulary beside it, which lacks many of its commonest "
            "pieces; use the files that the model was trained with."
        )
    return Pieces(pieces.split, ids)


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
        self.ids, self.target_ids = source.ids, self._target.ids
        self._language_tokens = frozenset(language_tokens)
        self._unknown = self.ids[_UNKNOWN_PIECE]
        self._spellings = {self.target_ids[_UNKNOWN_PIECE]: UNKNOWN.encode()}  # as they are met
        self._known_characters: set[str] = set()
        self._piece_of = self._target.piece_of or _inverse(self.target_ids)

    @cached_property
    def word_starts(self) -> set[int]:
        """The target tokens that begin a word."""
        return {index for piece, index in self.target_ids.items() if piece[:1] == _SPACE}

    @cached_property
    def as_target(self) -> dict[int, int]:
        """The target token of the same piece, for each source token that has one."""
        target_ids = dict(self.target_ids)
        return {i: target_ids[piece] for piece, i in self.ids.items() if piece in target_ids}

    @cached_property
    def alphabet(self) -> frozenset[str]:
        """Every character that the model can write."""
        pieces = (piece for piece in self.target_ids if not self._is_special(piece))
        return frozenset(b"".join(map(_spelling, pieces)).decode(errors="ignore"))

    def unknown_characters(self, text: str) -> set[str]:
        """The characters of the text that the model can neither read nor write as they are."""
        unknown = set()
        for character in set(text) - self._known_characters:
            if character.isspace() or any(
                _has_character(side.ids, character) for side in (self._source, self._target)
            ):
                self._known_characters.add(character)
            else:
                unknown.add(character)
        return unknown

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
        spellings = self._spellings
        for token in tokens:
            if token not in spellings:
                piece = self._piece_of(token)
                spellings[token] = b"" if self._is_special(piece) else _spelling(piece)
        spelled = b"".join([spellings[token] for token in tokens])
        return " ".join(spelled.decode(errors="replace").split())

    def _is_special(self, piece: str) -> bool:
        return piece in self._language_tokens or _CONTROL.fullmatch(piece) is not None

    def _split(self, side: Pieces, text: str) -> list[str]:
        """Any piece that spells a special token is broken into its characters."""
        pieces = side.split(text)
        if "<" not in "".join(pieces) and self._language_tokens.isdisjoint(pieces):
            return pieces
        return [
            part for piece in pieces for part in (piece if self._is_special(piece) else [piece])
        ]

    def _placed(self, side: Pieces, text: str) -> list[Piece]:
        placed = []
        for run in re.finditer(r"\S+", text):
            start = run.start()
            for piece in self._split(side, run[0]):
                placed.append(
                    Piece(side.ids.get(piece, side.ids[_UNKNOWN_PIECE]), min(start, run.end() - 1))
                )
                start += _length(piece)
        return placed


def _inverse(ids: Mapping[str, int]) -> Callable[[int], str]:
    pieces = {index: piece for piece, index in ids.items()}
    return lambda index: pieces.get(index, "")


def _has_character(ids: Mapping[str, int], character: str) -> bool:
    """A vocabulary with a piece for each byte has every character."""
    return character in ids or "<0xFF>" in ids


def _length(piece: str) -> int:
    """How many characters of the text a piece stands for. One in bytes counts at its first."""
    if byte := _BYTE.fullmatch(piece):
        return 0 if int(byte[1], 16) >> 6 == 0b10 else 1
    return len(piece.lstrip(_SPACE))


def _spelling(piece: str) -> bytes:
    byte = _BYTE.fullmatch(piece)
    return bytes.fromhex(byte[1]) if byte else piece.replace(_SPACE, " ").encode()
