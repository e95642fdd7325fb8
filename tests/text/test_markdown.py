"""Markdown around an engine that shouts each word, checked against what a renderer makes of it."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from dragoman.sentence.links import linked
from dragoman.sentence.words import WORD
from dragoman.text.markdown import MarkdownPage
from dragoman.text.markup_output import render

as_html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render


def translated(document, spell=str.upper):
    parts, end = [], 0
    for block in MarkdownPage(document).blocks():
        text = WORD.sub(lambda word: spell(word[0]), block.text)
        pairs = [(word.span(),) * 2 for word in re.finditer(r"\w+|\S", block.text)]
        parts += document[end : block.start], render(block, linked(text, 0, pairs)).text
        end = block.end
    return "".join([*parts, document[end:]])


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ("---\ntitle: a\n---\n# b #\n", "---\ntitle: a\n---\n# B #\n"),
        ("a\n\n```sh\nb\n```\n\n    c\n", "A\n\n```sh\nb\n```\n\n    c\n"),
        ("> a\r\n> *b* `c`\r\n", "> A *B* `c`\r\n"),
        ("a  \nb\\\nc", "A  \nB\\\nC"),
        ("1. a\n   b\n   - [ ] c\n", "1. A B\n   - [ ] C\n"),
        ('a [b](c "d") <http://e> ![f](g)', 'A [B](c "d") <http://e> ![f](g)'),
        ("a [b] [c][]\n\n[b]: /x\n[c]: /y", "A [B][b] [C][c]\n\n[b]: /x\n[c]: /y"),
        ("| a | a \\| b |\n|-|-|\n| a | `x` |", "| A | A \\| B |\n|-|-|\n| A | `x` |"),
        ("a <kbd>b</kbd> &amp; \\* c[^n]", "A <kbd>b</kbd> &amp; \\* C[^n]"),
        ("<div>\na <code>b</code>\n</div>", "<div>\nA <code>b</code>\n</div>"),
    ],
)
def test_only_the_prose_changes(document, expected):
    assert translated(document) == expected


@pytest.mark.parametrize("text", ["*b*", "1. b", "# b", "- b", "<b>", "[b](c)", "`b`"])
def test_a_translation_never_becomes_markup(text):
    assert re.findall("<[^>]*>", as_html(translated("a", lambda _: text))) == ["<p>", "</p>"]


signs = ["a", "b c", " ", "\n", "\n\n", "\t", "*", "**", "_", "~~", "`", "[", "]", "](u)", "!"]
signs += [
    "> ",
    "- ",
    "1. ",
    "# ",
    "|",
    "\n|-|-|\n",
    "\\",
    "<i>",
    "</i>",
    "&lt;",
    "    ",
    "\0",
    "\r\n",
]


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(signs), max_size=14).map("".join))
def test_blocks_lie_in_order_and_hold_no_line_of_markers(document):
    end = 0
    for block in MarkdownPage(document).blocks():
        assert end <= block.start < block.end <= len(document)
        assert [token.start for token in block.tokens[1:]] == [t.end for t in block.tokens[:-1]]
        end = block.end
    assert re.findall("[abc]", translated(document).lower()) == re.findall("[abc]", document)


inline = st.recursive(
    st.sampled_from(["a", "b c", "`x y`", "d\ne", "![i](j)", "\\*", "5"]),
    lambda inner: (
        st.lists(inner, min_size=1, max_size=3).map(" ".join)
        | st.tuples(st.sampled_from(["*{}*", "**{}**", "~~{}~~", "[{}](u)"]), inner).map(
            lambda pair: pair[0].format(pair[1])
        )
    ),
    max_leaves=6,
)


@settings(max_examples=400)
@given(st.lists(st.tuples(st.sampled_from(["", "> ", "- ", "1. "]), inline), max_size=3))
def test_an_engine_that_copies_changes_nothing_that_a_reader_sees(paragraphs):
    document = "\n\n".join(marker + text for marker, text in paragraphs)
    assert as_html(translated(document, str)).split() == as_html(document).split()
