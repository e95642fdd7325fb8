"""A Moses model on its way from text files to the service."""

import shutil

import pytest

from dragoman.client import Client
from support.cluster import EN_DE
from support.processes import Processes, run

TABLE = """\
the house ||| das Haus ||| 0.9 ||| 0-0 1-1
the house ||| ein Haus ||| 0.1 ||| 0-0 1-1
is small ||| ist klein ||| 1 ||| 0-0 1-1
&quot; ||| &quot; ||| 1
&amp; ||| &amp; ||| 1
. ||| . ||| 1
"""
INI = """\
[distortion-limit]
0
[feature]
UnknownWordPenalty
PhraseDictionaryMemory name=TM num-features=1 path=table
[weight]
TM= 1
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("moses")
    (folder / "table").write_text(TABLE)
    (folder / "moses.ini").write_text(INI)
    done = run(
        "pack", "convert", "moses.ini", "--from", "EN", "--to", "de", "-o", "pack", cwd=folder
    )
    assert done.returncode == 0, done.stderr
    return folder


def test_decode(folder):
    def decode(model, *options, text="the house is small\n\nthe house Zork\n"):
        return run("decode", "--model", model, *options, input=text, cwd=folder).stdout

    assert run("pack", "export", "pack", "-o", "exported", cwd=folder).returncode == 0
    for model in "moses.ini", "pack", "exported/moses.ini":
        assert decode(model, "--threads", 2) == "das Haus ist klein\n\ndas Haus Zork\n"
    assert decode("pack", "--mark-unknown", "--search", "mcmc").endswith("das Haus UNKZork\n")
    assert decode("pack", "--n-best", 2, "--spans", "--links", text="the house .").splitlines() == [
        "0 ||| das Haus . ||| TM= -0.105361 ||| -0.1054 ||| 0-1=0-1 2=2 ||| 0-0 1-1 2-2",
        "0 ||| ein Haus . ||| TM= -2.30259 ||| -2.3026 ||| 0-1=0-1 2=2 ||| 0-0 1-1 2-2",
    ]
    done = run("decode", "--model", "pack", input="a\n" + "a " * 1001, cwd=folder)
    assert (done.returncode, done.stdout) == (1, "a\n")
    assert done.stderr.startswith("Error: Line 2: A sentence has 1001 words")


def test_score(folder):
    (folder / "source").write_text("the house Zork\n")
    (folder / "target").write_text("Zork ein Haus\n")
    done = run("score", "source", "target", "--model", "pack", cwd=folder)
    assert done.stdout == "-1.000000\t0.000000\t-1.000000\n"
    assert (
        "has 1 lines but table has 6"
        in run("score", "source", "table", "--model", "pack", cwd=folder).stderr
    )


def test_a_moses_folder_is_served_only_if_it_is_also_a_pack(folder, tmp_path):
    line = "translate", "The house.", "--from", "en", "--to", "de", "--model"
    assert "`dragoman pack convert` makes a pack" in run(*line, folder).stderr
    shutil.copytree(folder / "pack", tmp_path / "both")
    shutil.copy(folder / "moses.ini", tmp_path / "both")
    assert run(*line, tmp_path / "both").stdout == "Das Haus.\n"


def test_a_pack_serves_ordinary_text_beside_a_neural_model(
    folder, tmp_path, redis_server, t5_small
):
    models = "--model", folder / "pack", "--model", t5_small
    with Processes(tmp_path) as processes:
        server = processes.dragoman("serve", "--redis", redis_server.url, *models)
        with Client(server.address) as client:
            text = 'The house is small.\n"McZork & Zork" is small.'
            [result] = client.translate([text], **EN_DE, engine="phrase", n_best=2)
            [neural] = client.translate(["The house is small."], **EN_DE)
    assert result.text == 'Das Haus ist klein.\n"McZork & Zork" ist klein.'
    assert result.hypotheses[1].text.startswith("Ein Haus")
    assert (result.engine, result.model, neural.engine) == ("phrase", "pack", "neural")
    assert (result.marks, result.unknown_words) == (("unknown_word",), ("McZork", "Zork"))
