import pytest

from dragoman.base.errors import SetupError
from dragoman.text.glossary_files import read_glossary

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
