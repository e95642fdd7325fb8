import re

import pytest

from dragoman.base.errors import SetupError
from dragoman.text.glossary import Terms
from dragoman.text.glossary_files import glossary_as_tsv, read_glossary
from dragoman.v1.translation_pb2 import GlossaryEntry

ENTRIES = [
    ("garden chair", "Gartenstuhl", False),
    ("Acme, Inc.", "", False),
    ("sale", "Angebote", True),
]


def read(tmp_path, content):
    (tmp_path / "terms").write_text(content)
    return [
        (e.source, e.target, e.whole_query) for e in read_glossary(tmp_path / "terms", "en", "de")
    ]


@pytest.mark.parametrize(
    "content",
    [
        'garden chair,Gartenstuhl\n"Acme, Inc."\nsale,Angebote,query\n',
        "\ufeffgarden chair;Gartenstuhl;\r\n;;\r\nAcme, Inc.;;\r\n\r\nsale;Angebote;QUERY\r\n",
        "garden  chair \tGartenstuhl\nAcme, Inc.\tignored\tkeep\nsale\tAngebote\tquery",
        "Our terms\n\nNote;Type;German;EN\nx;;Gartenstuhl;garden chair\n"
        ";;;Acme, Inc.\n;query;Angebote;sale",
        "sep=;\nSource;Target;Kind\ngarden chair;Gartenstuhl\nAcme, Inc.\nsale;Angebote;query\n",
    ],
)
def test_as_spreadsheets_save_it(tmp_path, content):
    assert read(tmp_path, content) == ENTRIES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\nA b,c\na B,d", "line 3: a B has another translation on line 2"),
        ("a,b\n,c", "line 2: the source is empty"),
        ("a,b,noun", "the kind is 'noun'"),
        ('a,b\n"c,d', "check its quotes"),
        ("a;b,c", "could be separated by ; or ,"),
        ("\n", "no entries"),
    ],
)
def test_a_fault_is_named(tmp_path, content, message):
    with pytest.raises(SetupError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    "header",
    [
        "Deutsch;Englisch",
        "Target (de),Source (en)",
        "allemand,anglais",
        "de_DE,English (US)",
        "Source (de),Target (en)",
        "Translation,Term",
        "Our terms,2026\nGerman term,source text",
    ],
)
def test_a_header_says_which_column_is_which(tmp_path, header):
    row = "Gartenstuhl,garden chair".replace(",", ";" if ";" in header else ",")
    assert read(tmp_path, f"{header}\n{row}") == ENTRIES[:1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("en,fr\nchair,chaise", "names en and fr, which does not fit en to de"),
        ("Terms\nsource,French\nchair,chaise", "line 2: the header names fr"),
        ("Gartenstuhl,garden chair\nSchal,scarf\nKüche,kitchen", "first column reads as de"),
        ("Shop terms\nchair,Stuhl\nscarf,Schal", "line 1: this may be a title"),
        ("Our shop, Berlin\n\nchair,Stuhl\nscarf,Schal", "line 1: this may be a title"),
        ("Our brands\n\nAcme\nFalcon", "line 1: this may be a title"),
        ("Acme\nSmith, Inc.\nBlue Falcon", "line 2: ',' may be part of a term"),
        ("source,target\nSmith, Inc.,Smith AG", "line 2: there are 3 columns"),
    ],
)
def test_what_could_be_misread_is_refused(tmp_path, content, message):
    with pytest.raises(SetupError, match=message):
        read(tmp_path, content)


def test_words_that_look_like_headings_are_entries(tmp_path):
    rows = [("German", "Deutsch"), ("it", "es"), ("to", "zu"), ("term", "Begriff")]
    assert read(tmp_path, "\n".join(map(",".join, rows))) == [(*row, False) for row in rows]


def test_a_list_with_a_header_keeps_its_commas(tmp_path):
    assert read(tmp_path, "Source\nSmith, Inc.\n") == [("Smith, Inc.", "", False)]


def test_what_is_written_is_no_formula_and_reads_back(tmp_path):
    entries = [("=1+1", "@home", False), ("'-x", '"XL"', True), ('27" wide', "+", False)]
    written = glossary_as_tsv(entries)
    assert not re.search(r'(?m)(^|\t)"?[=+@-]', written)
    assert read(tmp_path, written) == entries


@pytest.mark.parametrize(("term", "text"), [("café", "cafe\u0301"), ("cafe\u0301", "café")])
def test_an_accent_matches_however_it_is_encoded(term, text):
    terms = Terms([GlossaryEntry(source=term, target="x")])
    assert list(terms.find(f"a {text}.")) == [(2, 2 + len(text), "x")]
