import pytest

from dragoman.sentence.words import TOKEN, WORD


@pytest.mark.parametrize(
    "text", ["हिन्दी किताब", "தமிழ் புத்தகம்", "বাংলা বই", "می\u200cخواهم", "cafe\u0301 a_1", "שָׁלוֹם"]
)
def test_marks_and_joiners_stay_inside_their_word(text):
    assert WORD.findall(text) == TOKEN.findall(text) == text.split()


def test_where_there_are_no_spaces_each_character_is_a_token():
    assert TOKEN.findall("東京のUSB線, น้ำ।") == ["東", "京", "の", "USB", "線", ",", "น้", "ำ", "।"]
