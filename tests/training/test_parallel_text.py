import gzip
import logging
import lzma

import pytest

from dragoman.base.errors import SetupError
from dragoman.training.corpus import Corpus, prepare_corpus
from dragoman.training.parallel_text import ParallelText
from support import toy_corpus

PAIRS = [('He said "no" & left.', "Il a dit non."), ("The dog is here.", "Le chien est là.")]
TSV = "".join(f"{a}\t{b}\n" for a, b in PAIRS)
TMX = """<?xml version="1.0" encoding="UTF-16"?><tmx version="1.4"><header/><body>
<tu><tuv xml:lang="FR-ca"><seg>Il a dit <bpt i="1">&lt;b></bpt>non<ept i="1">&lt;/b></ept>.</seg>
</tuv>
<tuv xml:lang="en-US"><seg>He said "no" &amp; left.</seg></tuv></tu>
<tu><tuv lang="en"><seg>The <hi>dog</hi>
  is here.</seg></tuv><tuv lang="de"><seg>Hund</seg></tuv>
<tuv lang="fr"><seg>Le chien est là.</seg></tuv></tu>
</body></tmx>"""


def text(*paths, columns=None):
    return ParallelText(paths, "en", "fr", columns)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", TSV.encode()),
        ("a.txt", ("\ufeff" + TSV.replace("\n", "\t\t\r\n")).encode()),
        ("a.tsv", TSV.replace('He said "no" & left.', '"He said ""no"" & left."').encode()),
        (
            "a.tsv",
            "\n".join(
                '"' + "\t".join(p).replace('"', '""').replace("\t", '"\t"') + '"' for p in PAIRS
            ).encode(),
        ),
        ("a.tsv.gz", gzip.compress(TSV.encode())),
        ("a.TMX.xz", lzma.compress(TMX.encode("utf-16"))),
    ],
    ids=["plain", "windows", "spreadsheet", "all quoted", "gzip", "tmx"],
)
def test_one_file_in_each_form(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert (text(tmp_path / name).check(), list(text(tmp_path / name))) == (2, PAIRS)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"\nthe dog;le chien\n", "a.csv, line 2: there is no tab"),
        ("a.tsv", b"a\tb\n1\ta\tb\n", "line 2: there are 3 columns"),
        ("a.tsv", b"a\tb\n\xe9\tb\n", "a.tsv, line 2, is not UTF-8"),
        ("a.tsv", b"a\t\nb\t\n", "line 1: the fr side is empty"),
        ("a.tsv", b"", "the en side is empty"),
        ("a.tsv.gz", gzip.compress(TSV.encode())[:-9], "Cannot read"),
        ("a.tmx", b"<tmx><body>\n<tu></body>", "line 2"),
    ],
)
def test_a_fault_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SetupError, match=message):
        text(tmp_path / name).check()


def test_two_files_that_do_not_belong_together(tmp_path):
    english, french = toy_corpus.write(tmp_path, "train", 30)
    assert text(english, french).check() == 30
    with pytest.raises(SetupError, match=r"train.fr, line \d+: the source reads as fr"):
        text(french, english).check()
    with pytest.raises(SetupError, match=r"train.en has 30 lines but .*short.fr has 29"):
        text(english, toy_corpus.write(tmp_path, "short", 29)[1]).check()


def test_cleaning_counts_what_it_drops(tmp_path, caplog):
    rows = [
        "1\tIn Paris.\tÀ Paris, l'été.",
        "",
        "3\tLost\t",
        f"4\t{'a ' * 21}\tb c d",
        f"5\tx\t{'y ' * 10}",
    ]
    (tmp_path / "a.tsv").write_text("\n".join(rows))
    caplog.set_level(logging.INFO)
    dropped = prepare_corpus(text(tmp_path / "a.tsv", columns=(2, 3)), tmp_path, max_tokens=20)
    assert list(dropped.values()) == [1] * 4
    assert f"empty target (first at {tmp_path}/a.tsv, line 3)" in caplog.text
    corpus = Corpus.load(tmp_path)
    assert [corpus.words[word] for word in corpus.source.values] == ["in", "paris", "."]
    spelled = [corpus.words[corpus.usual_case[word]] for word in corpus.target.values]
    assert spelled == ["à", "Paris", "￭,", "l'￭", "été", "￭."]
    assert len(corpus.monolingual.lengths) == 3


def test_a_cell_with_line_breaks_is_one_text_and_a_stray_quote_is_text(tmp_path):
    rows = '"a\nb"\tc', 'd\t"e\n\n""f"""', 'g\t"h', 'i"\tj'
    (path := tmp_path / "corpus.tsv").write_text("\n".join(rows))
    found = {n: pair for n, pair in enumerate(ParallelText((path,), "en", "fr"), 1) if any(pair)}
    assert found == {1: ("a b", "c"), 3: ("d", 'e  "f"'), 6: ("g", '"h'), 7: ('i"', "j")}


def test_a_joined_row_loses_one_layer_of_quotes(tmp_path):
    (path := tmp_path / "corpus.tsv").write_text('"""a\nb"""\t"""c"""')
    assert next(iter(text(path))) == ('"a b"', '"c"')
