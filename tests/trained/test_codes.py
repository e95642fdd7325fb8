import random

from dragoman.sentence.placeholders import CODE
from dragoman.training.neural.codes import with_codes
from dragoman.training.neural.examples import Section


def coded(pair):
    sections = with_codes([Section([pair] * 2000, "topic")], seed=1)
    [(pairs, topic)] = sections
    assert (len(pairs), topic) == (2000, "topic")
    return [each for each in pairs if each != pair]


def test_a_code_stands_for_the_same_word_on_both_sides():
    words = ["Anna", "Berlin", "1990", "3.5", "Zoltán"]
    other = random.Random(0).sample(words, len(words))
    found = coded((" ".join([*words, "to", "twice", "twice"]), " ".join([*other, "to", "twice"])))
    assert 80 < len(found) < 160
    for pair in found:
        source, target = (side.removeprefix("XQ0: ").split() for side in pair)
        meanings = dict(zip(source, words, strict=False))
        assert [meanings[word] for word in target[:5]] == other
        assert source[5:] == ["to", "twice", "twice"]
        assert CODE.findall(pair[0]) == sorted(CODE.findall(pair[1]))


def test_a_number_inside_chinese():
    assert ("他生于 XQ1 年。", "He was born in XQ1.") in coded(
        ("他生于1950年。", "He was born in 1950.")
    )


def test_context_alone_and_text_with_codes_are_left():
    assert not coded(("Anna", "")) + coded(("Anna XQ1", "Anna XQ1"))
