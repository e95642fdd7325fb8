"""The commands, run in this process so that each kernel is compiled once."""

import random
import tarfile
from pathlib import Path

import pytest
from click.testing import CliRunner

from dragoman.cli.main import main
from dragoman.jobs.job_pb2 import TASK_TERM
from dragoman.phrase.engine import PhraseEngine
from dragoman.phrase.formats import load_model
from dragoman.training.dictionary.pairs import read_pairs
from dragoman.training.dictionary.vectors import read_vectors
from support.engines import job

SMALL = "--dimension 16 --epochs 25 --window 1 --threads 1"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(command, status=0):
    result = CliRunner().invoke(main, command.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.stderr


def translate(pack, text):
    output = PhraseEngine(Path(pack), threads=1).translate(job(text)).output
    return output.hypotheses[0].text, list(output.unknown_words)


def alternatives(pack, word):
    reply = PhraseEngine(Path(pack), threads=1).translate(job(word, task=TASK_TERM, n_best=4))
    return [each.text for each in reply.output.hypotheses]


def write_two_languages():
    """Separate walks over one graph, so that the texts share their statistics and no sentence."""
    rng = random.Random(0)
    followers = [rng.sample(range(60), 3) for _ in range(60)]
    for prefix in "ef":
        walk = [0]
        while len(walk) < 30_000:
            walk.append(rng.choice(followers[walk[-1]]))
        lines = (" ".join(f"{prefix}{n}" for n in walk[i : i + 200]) for i in range(0, 30_000, 200))
        Path(prefix).write_text("\n".join(lines))
    for name, numbers in ("seeds", range(30)), ("test", range(30, 60)):
        Path(name).write_text("".join(f"e{n}\tf{n}\n" for n in numbers))


def test_the_steps_find_the_dictionary_and_so_does_the_one_command():
    write_two_languages()
    for text, language in ("e", "en"), ("f", "fr"):
        run(f"dict embed {text} --language {language} -o {text}.vec {SMALL}")
        run(f"dict ngrams {text} --language {language} -o {text}.top --probabilities {text}.p")
    report = run("dict map e.vec f.vec e.map f.map --seed-dictionary seeds --test-dictionary test")
    assert float(report.partition("Precision at 1: ")[2].partition("%")[0]) > 80
    weights = "--src_unigram_counts e.p --trg_unigram_counts f.p"
    run(f"dict induce e.map f.map e.top f.top steps 5000 {weights} --by-length --scores")
    pairs = read_pairs(Path("steps"))
    right = [pair for pair in pairs if pair.source.replace("e", "f") == pair.target]
    assert len(right) > 0.7 * len(pairs) > 300
    command = "dict build e f --from en --to fr --seed-dictionary seeds --weighted"
    run(f"{command} -o whole {SMALL}")
    run(f"{command} -o given --vectors e.vec f.vec")
    assert read_pairs(Path("whole")) == read_pairs(Path("given")) == pairs
    assert not Path("whole.work").exists()


def test_fasttext_on_tokenised_text():
    Path("text").write_text("The dog , the dog's\n" * 3)
    run("dict embed text --language en -o o.gz --method fasttext --tokenizer whitespace --epochs 1")
    assert set(read_vectors(Path("o.gz")).words) == {"The", "dog", ",", "the", "dog's"}
    assert "lower --min-count" in run("dict embed text --language en -o out --min-count 99", 1)


def test_dynadicts_arguments_and_a_failure_that_loses_nothing():
    files = {"a": "2 2\ndog 1 0\nred 0 1\n", "b": "2 2\nchien 1 0\nrouge 0 1\n", "c": "x 1 0 0\n"}
    for name, content in (files | {"p": "dog\t9\nred dog\n", "q": "chien rouge\nchien\n"}).items():
        Path(name).write_text(content)
    run("dict induce a b p q out 5000")
    assert "dimensions" in run("dict induce a c p q out 5000", 1)
    assert "would be overwritten" in run("dict induce a b p q b", 1)
    assert Path("out").read_text() == "dog\tchien\nred dog\tchien rouge\n"
    Path("more").write_text("dog\tcabot\nhound\tchien\ncat\tchat\t0.5\n")
    run("dict merge out more -o out")
    assert Path("out").read_text() == "dog\tchien\nred dog\tchien rouge\ncat\tchat\t0.5\n"


def test_a_pack_gains_the_words_that_it_lacks():
    with tarfile.open(Path(__file__).parents[1] / "phrase" / "pack-format-1.tar.xz") as archive:
        archive.extractall(filter="data")
    rows = "dog\tcabot", "Fox\trenard", "Dover\tDouvres", "otter\tloutre d' eau", "owl\tchou\t0.1"
    Path("words").write_text("\n".join(rows))
    run("dict extend pack words -o more --min-score 0.5")
    text = "The black dog sees the fox in Dover."
    assert translate("pack", text)[1] == ["fox", "Dover"]
    assert translate("more", text) == ("Le chien noir voit le renard à Douvres.", [])
    assert translate("more", "the owl sees the otter") == ("le owl voit le loutre d'eau", ["owl"])
    assert [alternatives("more", word) for word in ("fox", "otter")] == [
        ["renard"],
        ["loutre d'eau"],
    ]
    assert alternatives("more", "dog") == alternatives("pack", "dog")
    run("pack export more -o moses")
    assert load_model(Path("moses/moses.ini")).vocabulary.find("renard")


def test_a_converted_pack_gains_them_in_its_own_spelling():
    Path("table").write_text("the ||| l&apos; ||| -0.1\nwater ||| eau ||| -0.1\n")
    Path("words").write_text("today\taujourd'hui\t0.9\ntoday\tce jour\t0.1\n")
    run("pack convert table --from en --to fr -o pack --search monotone")
    run("dict extend pack words -o pack")
    assert translate("pack", "The water today") == ("L'eau aujourd'hui", [])
    assert alternatives("pack", "today") == ["aujourd'hui", "ce jour"]


def test_a_pack_of_its_own_chooses_by_its_language_model():
    Path("text").write_text("Voici l'eau de Paris.\nVoici le vin de Paris.\n" * 5)
    rows = "the\tle", "the\tl'", "water\teau", "wine\tvin", "of\tde", "paris\tparis"
    Path("words").write_text("\n".join(rows))
    run("dict pack words text --from en --to fr -o pack")
    assert translate("pack", "The water of Paris.") == ("L'eau de Paris.", [])
    assert translate("pack", "the wine of Rome") == ("le vin de Rome", ["Rome"])
    assert alternatives("pack", "The") == ["le", "l'"]
