import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dragoman.sentence.edits import Edit, apply_edits, without_overlaps
from dragoman.sentence.links import copied, spans_of
from dragoman.sentence.placeholders import mask
from dragoman.text.capitals import to_ordinary_case
from dragoman.text.layout import lay_out
from dragoman.text.protection import EMOJI, TAG, protected_spans
from dragoman.text.sentences import sentence_spans
from dragoman.v1.translation_pb2 import Hypothesis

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
pieces += ["a.com", "{x}", "%s", "XQ1", "SHOUT", "İß", "www.a.b/c.", "_", "<A>"]
spaces = [" ", "  ", "\n", "\r\n", "\t", "\u00a0", "\u2028", "\ufeff", "\0"]
texts = st.lists(st.sampled_from(pieces + spaces), max_size=40).map("".join) | st.text()


@settings(max_examples=1500)
@given(texts, st.sampled_from(["en", "de", "zh-Hant", "ja", "ar", "ast"]))
def test_an_engine_that_copies_gives_the_text_back(text, language):
    layout = lay_out(text, language)
    copies = [
        Hypothesis(text=unit.sent) if unit.sent else unit.untranslated() for unit in layout.units
    ]
    finished = [unit.finish(copy) for unit, copy in zip(layout.units, copies, strict=True)]
    [whole] = layout.join([[hypothesis] for hypothesis, _ in finished], "zh", 1)
    assert whole.text.casefold() == text.casefold()
    assert all(complete for _, complete in finished)
    assert not any(map(str.isalpha, re.sub(f"{TAG}|{EMOJI}", "", "".join(layout.gaps))))


@pytest.mark.parametrize(
    ("text", "sent"),
    [
        ("Dr. Lee paid $3.50. Was it fair? Yes!", ["Dr. Lee paid $3.50.", "Was it fair?", "Yes!"]),
        ("See a.com/x?y. Then call.", ["See XQ1.", "Then call."]),
        ("First name\r\nStreet\n\n\tPhone\tFax ", ["First name", "Street", "Phone", "Fax"]),
        ("Title\n*****\n12-34\nText", ["Title", "Text"]),
        ("🎉 Sale 🎉\n5520-1187 📦", ["Sale"]),
        ("https://a.example/b", [""]),
        ("XQ1 is at {place}", ["XQ1 is at XQ2"]),
    ],
)
def test_what_an_engine_gets(text, sent):
    assert [unit.sent for unit in lay_out(text, "en").units] == sent


def test_sentences_that_touch_are_parted_where_the_target_uses_spaces():
    layout, parts = (
        lay_out("你好。再见。", "zh"),
        [[Hypothesis(text="A.")], [Hypothesis(text="B.")]],
    )
    assert [layout.join(parts, code, 1)[0].text for code in ("en", "ja")] == ["A. B.", "A.B."]


@pytest.mark.parametrize(
    "span",
    [
        *("https://x.org/wiki/A_(b)?q=1&r=2#c", "www.shop.de/a-b", "first.last+tag@mail.co.uk"),
        *(
            "shop.example.com",
            "report.pdf",
            "+1 (555) 010-9999",
            "{{ user.name }}",
            "{0}",
            "${total}",
        ),
        *("%2$s", "%(count)d", "%.2f", "</s>", "<extra_id_3>", "<|end|>", "`ls -l`", "/etc/hosts"),
        *("C:\\Users\\me", "@alice", "#blessed", "max_size", "os.getcwd()", "owner:admin"),
        *("👍🏽", "👨‍👩‍👧", "🇫🇷", "1️⃣", "❤️"),
        *('<p id="a b" hidden>', "<a href=/x>", "<br />", "¾", "1 ½"),
    ],
)
def test_each_kind_of_protected_span(span):
    assert [each.text for each in protected_spans(f"Use {span}, or ({span}).")] == [span] * 2


def test_ordinary_prose_has_no_protected_span():
    assert not protected_spans(
        "Up 50% to $3.5m, e.g. and/or the U.S.A. at 10:30 (1/2/2020) < 5, #1."
    )


@pytest.mark.parametrize(
    ("text", "calmed", "translation", "restored"),
    [
        ("WHERE AM I, SIR?", "Where am I, sir?", "Die Straße", "DIE STRAßE"),
        (
            "The UNESCO says DO NOT go",
            "The unesco says do not go",
            "Die Unesco sagt",
            "Die UNESCO sagt",
        ),
        ("The EU and NATO", "The EU and NATO", "Die EU", "Die EU"),
    ],
)
def test_capitals(text, calmed, translation, restored):
    assert (to_ordinary_case(text).text, to_ordinary_case(text).restore(translation)) == (
        calmed,
        restored,
    )


def test_a_lost_or_repeated_code_comes_back_once():
    masked = mask("a b c", [Edit(0, 1, "A"), Edit(4, 5, "C")])
    restored, complete = masked.restored(Hypothesis(text="xq2 und XQ2"))
    assert (restored.text.split(), complete) == (["C", "und", "A"], False)


@given(
    st.lists(st.tuples(st.integers(0, 26), st.integers(0, 3), st.sampled_from(["", "*", "***"])))
)
def test_untouched_characters_can_be_followed_both_ways(changes):
    text = "abcdefghijklmnopqrstuvwxyz"
    edits = without_overlaps(Edit(at, min(at + size, 26), new) for at, size, new in changes)
    edited, moves = apply_edits(text, edits)
    for index, letter in enumerate(edited):
        if letter != "*":
            assert moves.backward(index, index + 1) == (text.index(letter), text.index(letter) + 1)
            assert moves.forward(text.index(letter), text.index(letter) + 1) == (index, index + 1)


def test_a_code_that_the_model_made_up_is_taken_out():
    restored, _ = mask("Der Zug XQ7", []).restored(Hypothesis(text="XQ1: Der Zug XQ7"))
    assert restored.text == "Der Zug XQ7"


def test_a_code_gains_no_space_before_a_full_stop():
    masked = mask("See a for b .", [Edit(4, 5, "A"), Edit(10, 11, "B")])
    assert masked.restored(Hypothesis(text="XQ2 . Siehe XQ1 ."))[0].text == "B . Siehe A."


def test_the_model_reads_usual_spellings_and_links_point_into_the_original():
    text = "The \ufb01rst gar\u00adden isn\u02bct a cafe\u0301 now"
    [unit] = lay_out(text, "en").units
    assert unit.sent == "The first garden isn't a caf\u00e9 now"
    shouted = copied(unit.sent)
    shouted.text = shouted.text.upper()
    finished, _ = unit.finish(shouted)
    assert [text[a:b] for (a, b), _ in spans_of(finished)] == text.split()


@pytest.mark.parametrize(
    ("sentence", "gap", "language"),
    [("东京是一座很大的城市。", "", "zh"), ("Dr. Lee paid $3.50 for it.", " ", "en")],
)
def test_a_long_line_is_split_as_a_short_one_is(sentence, gap, language):
    line = gap.join([sentence] * 2000)
    assert [line[a:b] for a, b in sentence_spans(line, language)] == [sentence] * 2000


@settings(max_examples=30)
@given(st.lists(st.tuples(st.sampled_from(pieces + spaces[:2]), st.integers(1, 3000)), max_size=6))
def test_windows_lose_nothing_of_a_long_line(runs):
    line = "".join(piece * count for piece, count in runs)
    found = "".join(line[a:b] for a, b in sentence_spans(line, "en"))
    assert "".join(found.split()) == "".join(line.split())
