"""Only what a real tokenizer cannot read is forced into a translation."""

import pytest

from dragoman.files.lines import read_lines
from dragoman.neural.loading.checkpoint import Checkpoint
from dragoman.neural.loading.families import m2m100, marian
from dragoman.neural.loading.tokenizer import Tokenizer
from dragoman.neural.sentence.unknown_characters import CharacterRestorer
from dragoman.phrase.plain_text import _places

TOKENIZERS = {
    "opus-mt-zh-en": marian.read_tokenizer,
    "m2m100_418M": lambda folder: Tokenizer(m2m100._pieces(Checkpoint(folder))),
}


@pytest.mark.parametrize("name", TOKENIZERS)
def test_chinese_is_readable(data, name):
    restorer = CharacterRestorer(TOKENIZERS[name](data / "tokenizers" / name))
    lines = list(read_lines(data / "flores/dev.zh"))
    assert sum(bool(restorer.unwritable_words(line)) for line in lines) < 0.05 * len(lines)
    assert [each.text for each in restorer.unwritable_words("你好，𓀀。")] == ["𓀀"]


def test_a_dotted_capital_shifts_no_link():
    assert _places("İİ is big", ["İİ", "is", "big"]) == [(0, 2), (3, 5), (6, 9)]
