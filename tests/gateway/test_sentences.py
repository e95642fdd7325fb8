import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dragoman.text.sentences import gaps_in, split_sentences

pieces = [
    "Dr.",
    "Hello",
    "it",
    "5",
    ".",
    "?!",
    "…",
    '"',
    "“",
    "(",
    ")",
    "。",
    "東京",
    "📦",
    "e\u0301",
]
spaces = [" ", "  ", "\n", "\r\n", "\t", "\u00a0", "\u2028", "\ufeff", "\0"]
texts = st.lists(st.sampled_from(pieces + spaces), max_size=40).map("".join) | st.text()


def split(text, language="en"):
    return split_sentences(text, language, lambda sentence: [sentence])


@settings(max_examples=1000)
@given(texts, st.sampled_from(["en", "de", "zh-Hant", "ja", "ar", "ast"]))
def test_the_parts_make_up_the_text(text, language):
    sentences, gaps = split(text, language)
    assert gaps[0] + "".join(map(str.__add__, sentences, gaps[1:])) == text
    assert not any(map(str.isalpha, "".join(gaps)))
    assert all(each.splitlines() == [each.strip()] for each in sentences)


@pytest.mark.parametrize(
    ("text", "sentences"),
    [
        ("Dr. Lee paid $3.50. Was it fair? Yes!", ["Dr. Lee paid $3.50.", "Was it fair?", "Yes!"]),
        ("See example.com for more.", ["See example.com for more."]),
        ("First name\r\nStreet\n\n\tPhone\tFax ", ["First name", "Street", "Phone", "Fax"]),
        ("Title\n*****\n12-34\nText", ["Title", "Text"]),
        (" \n 5520-1187 📦", []),
    ],
)
def test_examples(text, sentences):
    assert split(text).sentences == sentences


def test_sentences_that_touch_are_parted_where_the_target_uses_spaces():
    sentences, gaps = split("你好。再见。", "zh")
    assert sentences == ["你好。", "再见。"]
    assert (gaps_in("en", gaps), gaps_in("ja", gaps)) == (["", " ", ""], ["", "", ""])
