"""Each architecture learns the toy task through the command line, and is served through gRPC."""

import csv
import json
import shutil

import pytest
from click.testing import CliRunner

from dragoman.cli.main import main
from dragoman.client import AsyncClient, Client, TranslationError
from dragoman.gateway.translate.sections import MAX_SECTION_CHARACTERS
from dragoman.training.neural.learner import Learner
from support import toy_sections
from support.processes import DRAGOMAN, Processes, run

SMALL = "--width", 48, "--embedding", 32, "--heads", 2, "--encoder-layers", 1, "--threads", 1
SMALL += "--dropout", 0, "--learning-rate", 0.015, "--epochs", 8, "--device", "cpu"
NEURAL = "neural", "--from", "en", "--to", "fr", "--columns", 3, 4, "--decoder-layers", 1
KINDS = {
    "lstm": NEURAL,
    "gru": (*NEURAL, "--architecture", "gru", "--unidirectional"),
    "transformer": (*NEURAL, "--architecture", "transformer", "--feed-forward", 64),
    "joint": (*NEURAL, "--section-columns", 1, 2),
    "classifier": ("classifier", "--language", "en", "--column", 3, "--section-columns", 1, 2),
}
PAIR = {"source": "en", "target": "fr"}
TEST = list(toy_sections.sections(40, seed=7))
SOURCES = [[source for source, _ in pairs] for _, pairs in TEST]


def overridden(*arguments):
    """Leaves out a flag and its one value where the flag comes again, which a command refuses."""
    words = list(map(str, arguments))
    dropped = {
        n for n, word in enumerate(words) if word.startswith("--") and word in words[n + 1 :]
    }
    return [word for n, word in enumerate(words) if not dropped & {n, n - 1}]


def train(*arguments):
    return CliRunner().invoke(main, ["train", *overridden(*arguments)], catch_exceptions=False)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    corpus = toy_sections.write(folder / "corpus.tsv", 600)
    for name, options in KINDS.items():
        done = train(*options, corpus, *SMALL, "-o", folder / name)
        assert done.exit_code == 0, done.output
    return folder


@pytest.fixture(scope="module")
def address(models):
    with Processes(models) as processes:
        named = [part for name in KINDS for part in ("--model", models / name)]
        yield processes.dragoman("serve", *named, "--threads", 2).address


@pytest.fixture
def client(address):
    with Client(address) as client:
        yield client


def share_right(client, model, ambiguous, **options):
    answers = client.translate_sections(SOURCES, **PAIR, model=model, **options)
    verdicts = [
        result.text == target
        for (_, pairs), section in zip(TEST, answers, strict=True)
        for (source, target), result in zip(pairs, section.results, strict=True)
        if ("bank" in source) == ambiguous
    ]
    return sum(verdicts) / len(verdicts)


@pytest.mark.parametrize("beam_size", [1, 12])
@pytest.mark.parametrize("model", ["lstm", "gru", "transformer", "joint"])
def test_each_translator_learns_the_task(client, model, beam_size):
    assert share_right(client, model, ambiguous=False, beam_size=beam_size) >= 0.9


def test_only_the_joint_model_finds_the_word_that_depends_on_the_section(client):
    assert share_right(client, "joint", ambiguous=True) >= 0.9
    assert share_right(client, "lstm", ambiguous=True) <= 0.7


@pytest.mark.parametrize("model", ["classifier", "joint"])
def test_topics(client, model):
    topics = client.classify_sections([*SOURCES, [], ["12"]], language="en-GB", model=model)
    assert [topic.name for topic in topics[:-2]] == [heading.lower() for heading, _ in TEST]
    assert all(0.5 < topic.probability <= 1 for topic in topics[:-2])
    assert topics[-2:] == [None, None]


def test_the_section_is_part_of_the_cache_key(client):
    def translate(cue):
        [section] = client.translate_sections([[cue, "old dog bank"]], **PAIR, model="joint")
        return section.results[1].text, section.results[1].cached, section.topic.name

    client.purge_cache()
    assert translate("red water cat") == ("vieux chien rive", False, "rivers")
    assert translate("red coin cat") == ("vieux chien banque", False, "money")
    assert translate("red water cat") == ("vieux chien rive", True, "rivers")


async def test_sections_of_any_shape_and_a_model_that_reads_none(address):
    async with AsyncClient(address) as client:
        sections = ["red dog water\nbig coin", [], ["", "old cat coin"]]
        found = await client.translate_sections(sections, **PAIR, model="transformer")
        [topic] = await client.classify_sections(["old cat coin"], language="en")
    texts = [[result.text for result in section.results] for section in found]
    assert texts == [["rouge chien eau\ngrand sou"], [], ["", "vieux chat sou"]]
    assert [section.topic for section in found] == [None] * 3
    assert topic.name == "money"


@pytest.mark.parametrize("model", ["lstm", "transformer", "joint"])
def test_a_plain_call_with_alignments(client, model):
    [result] = client.translate(["big water dog"], **PAIR, model=model, align=True)
    assert result.text == "grand eau chien"
    assert [link[2:] for link in result.links] != []


def test_models_list_their_topics(client):
    models = {each.name: (each.pairs, each.topics) for each in client.list_models()}
    assert models["lstm"] == ((("en", "fr"),), ())
    assert models["joint"] == ((("en", "fr"),), ("money", "rivers"))
    assert models["classifier"] == ((), ("money", "rivers"))


def test_refusals(client):
    def reason(call, *arguments, **options):
        with pytest.raises(TranslationError) as caught:
            call(*arguments, **options)
        return caught.value.reason

    classify, fitting = client.classify_sections, ["red coin."] * (MAX_SECTION_CHARACTERS // 10 - 1)
    assert classify(["\n".join(fitting)], language="en")[0].name == "money"
    assert (
        reason(classify, ["\n".join(fitting + fitting[:2])], language="en") == "SECTION_TOO_LARGE"
    )
    assert reason(classify, [[]] * 10_001, language="en") == "TOO_MANY_TEXTS"
    assert reason(classify, ["chat"], language="fr") == "NO_SECTION_MODEL"
    assert reason(classify, ["cat"], language="en", model="lstm") == "NO_SECTION_MODEL"
    assert reason(classify, ["cat"], language="en", model="none") == "UNKNOWN_MODEL"
    unsupported = reason(client.translate, ["cat"], **PAIR, model="classifier")
    assert unsupported == "UNSUPPORTED_LANGUAGE_PAIR"


def test_documents_as_json_lines(address, tmp_path):
    sections = [{"heading": "Money", "sentences": ["red water", "bank dog"]}, "old coin\nbank cat"]
    path = tmp_path / "documents.jsonl"
    line = json.dumps({"id": 1, "sections": sections})
    path.write_bytes(f"\ufeff{line}\r\n\r\n{json.dumps({'sections': []})}".encode())
    served = "--server", address, "-i", path
    done = run("translate", "--from", "en", "--to", "fr", "--model", "joint", *served)
    first, blank, empty = done.stdout.splitlines()
    assert (blank, json.loads(empty), json.loads(first)["id"]) == ("", {"sections": []}, 1)
    one, two = json.loads(first)["sections"]
    assert (one["sentences"], one["topic"]) == (["rouge eau", "rive chien"], "rivers")
    assert (one["heading"], two["text"]) == ("Money", "vieux sou\nbanque chat")
    one, two = json.loads(run("classify", "--language", "en", *served).stdout.split("\n")[0])[
        "sections"
    ]
    assert (one["sentences"], two["topic"]) == (["red water", "bank dog"], "money")
    path.write_text(f'{line}\n{{"sections": [{{"sentences": "one"}}]}}')
    assert (
        "line 2, has no text or sentences in section 1"
        in run("classify", "--language", "en", *served).stderr
    )


def test_the_curve_is_kept_with_the_model(models):
    with (models / "joint" / "curve.csv").open() as file:
        first, *_, last = csv.DictReader(file)
    assert float(last["bleu"]) > 90 > float(first["bleu"])
    assert float(last["accuracy"]) == 1
    assert (models / "joint" / "curve.png").read_bytes().startswith(b"\x89PNG")
    assert str(models).encode() not in (models / "joint" / "spiece.model").read_bytes()


def test_a_student_learns_from_its_teacher(address, models, tmp_path):
    sources = [source for _, pairs in toy_sections.sections(2000) for source, _ in pairs]
    (tmp_path / "text").write_text("\n".join(each for each in sources if "bank" not in each))
    teacher = "--server", address, "--teacher", "transformer", "--beam", 1
    pair = "--from", "en", "--to", "fr"
    student = *KINDS["transformer"][8:], *SMALL, "--epochs", 14, "-o", tmp_path / "student"
    done = train("neural", tmp_path / "text", *pair, *teacher, *student)
    assert done.exit_code == 0, done.output
    translated = run("translate", "big dog water", *pair, "--model", tmp_path / "student")
    assert translated.stdout == "grand chien eau\n"


def test_a_killed_run_resumes_exactly(models, tmp_path):
    extra = toy_sections.write(tmp_path / "labelled.tsv", 50, seed=3)
    options = *KINDS["joint"], models / "corpus.tsv", *SMALL, "--labelled", extra
    options = overridden(*options, "--dropout", 0.2, "--epochs", 3)
    assert train(*options, "-o", tmp_path / "whole").exit_code == 0
    with Processes(tmp_path) as processes:
        first = processes.start(*DRAGOMAN, "train", *options, "-o", tmp_path / "killed")
        first.logged(r"epochs 1\.[2-9]")
    assert not (tmp_path / "killed").exists()
    refused = train(*options, "--width", 64, "-o", tmp_path / "killed")
    assert "was started with another width" in refused.output
    assert "Resuming after step" in run("train", *options, "-o", tmp_path / "killed").stderr
    weights = [(tmp_path / name / "model.safetensors").read_bytes() for name in ("whole", "killed")]
    assert weights[0] == weights[1]


@pytest.mark.parametrize("threads", [(1, 2), (2, 1)])
def test_a_pass_resumed_on_other_threads_has_each_pair_once(models, tmp_path, monkeypatch, threads):
    seen, learn = [], Learner.learn

    def watched(learner, step, *more):
        seen.extend(row for group in step for part in group.parts for row in part.tolist())
        return learn(learner, step, *more)

    monkeypatch.setattr(Learner, "learn", watched)
    options = *NEURAL, models / "corpus.tsv", *SMALL, "--batch-tokens", 2048
    options += "--work", tmp_path / "work", "-o", tmp_path / "model"
    for count, epochs in zip(threads, (0.4, 1), strict=True):
        before = len(seen)
        assert train(*options, "--threads", count, "--epochs", epochs).exit_code == 0
        assert len(seen) > before
    assert sorted(seen) == list(range(len(seen)))


@pytest.mark.parametrize(
    ("options", "most_epochs"),
    [(("--minutes", 0.01), 100), (("--patience", 1, "--learning-rate", 1e-30, "--epochs", 6), 1.1)],
)
def test_a_run_stops_on_time_or_when_it_gains_nothing(models, tmp_path, options, most_epochs):
    corpus = models / "corpus.tsv"
    train(*KINDS["classifier"], corpus, *SMALL, "--epochs", 1e6, *options, "-o", tmp_path / "model")
    with (tmp_path / "model" / "curve.csv").open() as file:
        assert float(list(csv.DictReader(file))[-1]["epochs"]) < most_epochs


def test_bfloat16_learns_too(models, tmp_path):
    options = *KINDS["transformer"], *SMALL, "--section-columns", 1, 2, "--epochs", 1
    train(*options, models / "corpus.tsv", "--precision", "bfloat16", "-o", tmp_path / "model")
    with (tmp_path / "model" / "curve.csv").open() as file:
        first, *_, last = csv.DictReader(file)
    assert float(last["dev_loss"]) < float(first["dev_loss"]) - 0.1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((*NEURAL, "--width", 100), "the width must be a multiple of 32"),
        ((*NEURAL, "--dropout", 1), "--dropout: Input should be less than 1"),
        ((*NEURAL, "--max-words", 1), "is usable for the train set"),
        ((*NEURAL, "--topics", "biography"), "give --section-columns"),
        ((*KINDS["joint"], "--topics", "biography"), "give 1 topics"),
        (NEURAL[:5], "line 1: there are 4 columns"),
        (("classifier", "--language", "en"), "has 4 columns"),
    ],
)
def test_bad_input(models, tmp_path, options, message):
    done = train(*options, models / "corpus.tsv", "-o", tmp_path / "model")
    assert (done.exit_code > 0, message in done.output) == (True, True), done.output


def test_only_an_earlier_model_is_written_over(models, tmp_path):
    model = shutil.copytree(models / "lstm", tmp_path / "model")
    options = *KINDS["classifier"], models / "corpus.tsv", *SMALL, "--epochs", 0.1, "-o", model
    assert train(*options).exit_code == 0
    assert json.loads((model / "config.json").read_text())["target"] is None
    (model / "notes.txt").touch()
    assert "holds other files" in train(*options).output
