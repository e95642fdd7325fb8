"""A document's pieces hold the same sentences as the whole."""

import random

import pytest

from dragoman.text.html_blocks import Page
from dragoman.text.layout import lay_out
from dragoman.text.pieces import html_pieces, markdown_pieces, text_pieces

SENTENCES = [
    "The house is small. ",
    "Dr. Lee left. ",
    "See www.a.com/b.c now! ",
    "房子很小。很好。 ",
    "\n",
]
MARKUP = [
    *("<p>", "</p>", "<div>", "</div>", "<li>", "<pre>", "</pre>", "<br>", "<b>", "</b>"),
    *("<div translate=no>", "<p translate=yes>", "<code>", "</code>", "<!-- <p> -->", "&amp;\n"),
    *("<script>a<p>b</script>", "A house.  ", "Two cats. ", "A house.  ", "Two cats. "),
]


def cut(cutter, document, size):
    pieces = list(filter(None, cutter(document, "en", size)))
    assert "".join(piece.text for piece in pieces) == document
    return pieces


def sentences(text):
    return [unit.sent for unit in lay_out(text, "en").units]


def paragraphs(page):
    return [(block.text, len(block.elements)) for block in Page(page).blocks()]


@pytest.mark.parametrize("seed", range(20))
def test_text(seed):
    chance = random.Random(seed)
    text = "".join(chance.choices(SENTENCES, [9, 3, 3, 3, seed % 2], k=200))
    pieces = cut(text_pieces, text, 200)
    assert max(len(piece.text) for piece in pieces) <= 400
    assert [each for piece in pieces for each in sentences(piece.text)] == sentences(text)


@pytest.mark.parametrize("seed", range(100))
def test_html(seed):
    page = "".join(random.Random(seed).choices(MARKUP, k=120))
    pieces = cut(html_pieces, page, 20)
    found = [each for piece in pieces for each in paragraphs(piece.context + piece.text)]
    assert found == paragraphs(page)


@pytest.mark.parametrize(
    "unit",
    ["A house is small. ", "<b>a</b> ", "<i>", "<div>a", "<img>", "a&amp;", "<code>a</code>"],
)
def test_no_shape_of_page_makes_a_large_piece(unit):
    pieces = cut(html_pieces, "<p>" + unit * (100_000 // len(unit)), 4096)
    assert max(len(piece.context + piece.text) for piece in pieces) < 30_000


def test_markdown_is_cut_only_between_blocks():
    blocks = [
        "---\ntitle: a\n\nb: c\n---\n\n",
        "Text with a [link].\n\n```\ncode\n\n# more\n```\n\n",
        "# Title\n\n<pre>\n\nkept\n</pre>\n\n",
        "- An item\n\n  that goes on.\n\n| a |\n|---|\n| b |\n\n[link]: /place\n",
    ]
    pieces = cut(markdown_pieces, "".join(blocks), 1)
    assert [piece.text for piece in pieces] == blocks
    assert pieces[1].context.startswith("[link]:")


@pytest.mark.parametrize("opening", ["| a | b |\n|---|---|\n", "```\n"])
def test_a_long_table_or_code_block_is_cut_between_its_lines(opening):
    pieces = cut(markdown_pieces, opening + "| A house | small |\n" * 20_000, 4096)
    assert max(len(piece.text) for piece in pieces) < 5000
    assert {piece.context for piece in pieces[1:]} < {"|000|000|\n|---|---|\n", "```\n"}
