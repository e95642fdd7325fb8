import html
import random
import re
from collections import Counter
from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dragoman.sentence.links import linked
from dragoman.sentence.words import TOKEN
from dragoman.text.html_blocks import Page
from dragoman.text.markup_output import render


def translated(document, order=lambda words: words, spell=str.upper):
    """By an engine that keeps each word, in any order, and knows its links."""
    parts, end = [], 0
    for block in Page(document).blocks():
        text, pairs = "", []
        for word in order(list(TOKEN.finditer(block.text))):
            text += " " * bool(text)
            pairs.append((word.span(), (len(text), len(text := text + spell(word[0])))))
        parts += document[end : block.start], render(block, linked(text, 0, pairs))[0]
        end = block.end
    return "".join([*parts, document[end:]])


class Tags(HTMLParser):
    def __init__(self, document):
        super().__init__()
        self.paths, self._open = Counter(), []
        self.feed(document)
        assert not self._open

    def handle_starttag(self, tag, attrs):
        self.paths[(*self._open, tag)] += 1
        self._open += [] if tag == "img" else [tag]

    def handle_endtag(self, tag):
        assert self._open.pop() == tag


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ("<p class=x>a <b>b <i>c</i></b> d</p>", "<p class=x>D <b><i>C</i> B</b> A</p>"),
        ("<a href='x'><img alt=b> a b</a>", "<a href='x'><img alt=b>B A</a>"),
        ("a <code>x &lt; <b>y</b></code> b", "B <code>x &lt; <b>y</b></code> A"),
        (
            'a <span translate="NO">x <span>y</span> z</span> b',
            'B <span translate="NO">x <span>y</span> z</span> A',
        ),
        ("<p translate=no>a b<p>c d", "<p translate=no>a b<p>D C"),
        (
            "<div class='a notranslate'><p>a b</p><p translate=yes>c d</p></div>",
            "<div class='a notranslate'><p>a b</p><p translate=yes>D C</p></div>",
        ),
        (
            "<!DOCTYPE html><script>a <b> c</script><title>a b</title>",
            "<!DOCTYPE html><script>a <b> c</script><title>B A</title>",
        ),
        ("&copy; a &amp; &#60;", "&#60; &amp; A &copy;"),
        (
            "a b<br>c d<!-- note --><li>5</li><![x]>e <a href",
            "B A<br>D C<!-- note --><li>5</li><![x]>E<a href",
        ),
    ],
)
def test_tags_follow_their_words(document, expected):
    assert translated(document, reversed) == expected


def test_an_element_never_swallows_a_neighbour_that_is_kept_whole():
    def scattered(words):
        return [words[index] for index in (1, 2, 0, 3)]

    assert translated("<code>x</code> <a>b c d</a>", scattered) == "<a>B C</a> <code>x</code> D"


def test_a_no_break_space_is_kept():
    assert translated("only 10&nbsp;kg") == "ONLY 10&nbsp;KG"


def test_text_never_becomes_markup():
    assert translated("<p>a</p>", spell=lambda _: "<script>&") == "<p>&lt;script&gt;&amp;</p>"


def nested(children):
    tagged = st.tuples(st.sampled_from(["b", "i", "a", "div"]), children)
    siblings = st.lists(children, max_size=4).map(" ".join)
    return tagged.map(lambda pair: f"<{pair[0]}>{pair[1]}</{pair[0]}>") | siblings


@settings(max_examples=400)
@given(
    st.recursive(st.sampled_from(["a", "b c", "<img>", "&lt;", "", "<!--x-->"]), nested),
    st.integers(),
)
def test_any_reordering_keeps_the_structure(document, seed):
    output = translated(document, lambda words: random.Random(seed).sample(words, len(words)))
    assert Tags(output).paths == Tags(document).paths
    words = (
        sorted(html.unescape(re.sub("<.*?>| ", "", each)).lower()) for each in (document, output)
    )
    assert next(words) == next(words)


@settings(max_examples=600)
@given(
    st.lists(
        st.sampled_from(
            [
                "<b>",
                "</b>",
                "<p>",
                "</i>",
                "<code>",
                "</code>",
                "a",
                " ",
                "\n",
                "<pre>",
                "<!--x-->",
                "&",
                "&#x0;",
                "\U000f0000",
            ]
        )
    ).map("".join)
)
def test_broken_html_keeps_every_tag(document):
    assert Counter(re.findall("<.*?>", translated(document, reversed))) == Counter(
        re.findall("<.*?>", document)
    )
