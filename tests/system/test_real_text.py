"""t5-small and a small French pack behind one server: real text, queries, HTTP and the page."""

import json
import os
import random
import re
import shutil
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import pytest
from libretranslatepy import LibreTranslateAPI

from dragoman.client import Client
from support import toy_corpus
from support.cluster import EN_DE
from support.processes import Processes, run

EN_FR = {"source": "en", "target": "fr"}


@pytest.fixture(scope="module")
def server(tmp_path_factory, t5_small):
    folder = tmp_path_factory.mktemp("real")
    english, french = toy_corpus.write(folder, "train", 300)
    for pack, *files in ("en-fr", english, french), ("fr-en", french, english):
        pair = "--from", pack[:2], "--to", pack[3:], "--tuning-rounds", 0
        assert run("train", "phrase", *files, *pair, "-o", folder / pack).returncode == 0
    with Processes(folder) as processes:
        models = (f"--model={path}" for path in (t5_small, folder / "en-fr", folder / "fr-en"))
        variables = os.environ | {"DRAGOMAN_DATA_DIR": str(folder)}
        server = processes.dragoman("serve", "--http-port", 0, *models, env=variables)
        server.http = server.logged(r"HTTP API are at (\S+)\n")[1]
        with Client(server.address) as server.client:
            yield server


@pytest.mark.parametrize("engine", ["neural", "phrase"])
def test_both_engines_honour_glossaries_and_give_links(server, engine):
    text, options = "The black dog sees the boat.", {"glossary_entries": {"boat": "Titanic"}}
    [result] = server.client.translate([text], **EN_FR, engine=engine, align=True, **options)
    pairs = {(text[a:b], result.text[c:d]) for a, b, c, d in result.links}
    assert pairs >= {("black", "noir"), ("dog", "chien"), ("boat", "Titanic")}
    assert not result.marks


def test_terms_come_from_the_pack_or_else_from_the_n_best(server):
    result = server.client.translate_query(
        "red garden XR-500 Zorblax", source="en", target=["fr", "de"]
    )
    [french], [german] = result.translations.values()
    assert [term.alternatives for term in french.terms] == [
        ((word, 1),) for word in ("rouge", "jardin", "XR-500", "Zorblax")
    ]
    assert "arten" in german.terms[1].alternatives[0].text
    for choices in german.hypotheses, *(term.alternatives for term in german.terms):
        assert sum(weight for _, weight in choices) == pytest.approx(1)
        assert len({text for text, _ in choices}) == len(choices)


def test_a_pivot_and_hits_translated_back(server):
    [pivoted] = server.client.translate(["Le chien noir voit le jardin."], source="fr", target="de")
    assert (pivoted.pivot, "Hund" in pivoted.text) == ("en", True)
    [hit] = server.client.translate(["Le chat suit le bateau rouge."], target="en")
    assert hit.text == "The cat follows the red boat."


def test_lucene_parses_what_we_build(server):
    jars = [
        str(jar)
        for part in ("core", "queryparser")
        for jar in Path("/usr/share/java").glob(f"lucene-{part}-[89]*.jar")
    ]
    if not (jars and shutil.which("javac")):
        pytest.skip("needs a JDK and Debian's liblucene8-java")
    rng, signs = (
        random.Random(0),
        [*'+-!(){}[]^"~*?:\\/', "AND", "NOT", "&&", "cat", "dog", " ", " "],
    )
    plain = ["".join(rng.choices(signs, k=8)) for _ in range(60)]
    syntax = [
        'title:"red dog"~1^2 AND -cat',
        "(a OR b) +size:[1 TO *] bo?t NOT x:(big cat)^0.5",
        r"c\+\+ book",
    ]
    results = [server.client.translate_query(query, **EN_FR, engine="phrase") for query in plain]
    results += [server.client.translate_query(query, **EN_DE, syntax="lucene") for query in syntax]
    command = ["java", "-cp", ":".join(jars), Path(__file__).with_name("QueryCheck.java")]
    lines = "".join(result.lucene(fields={"de": ["body-de"]}) + "\n" for result in results)
    done = subprocess.run(command, input=lines, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    parsed = done.stdout.splitlines()
    assert not any(re.search(r"[-+*?\[{]|~", line) for line in parsed[: len(plain)])
    assert parsed[len(plain)].startswith('+(title:"red dog"~1')


def test_a_libretranslate_client(server):
    api = LibreTranslateAPI(server.http)
    assert api.translate("The house is small.", "en", "de") == "Das Haus ist klein."
    assert api.detect("Wo ist der nächste Bahnhof?")[0]["language"] == "de"
    assert {"code": "fr", "name": "French", "targets": ["de", "en", "ro"]} in api.languages()

    def post(body):
        request = urllib.request.Request(
            f"{server.http}translate",
            json.dumps(body).encode(),
            {"Content-Type": "application/json"},
        )
        with urllib.request.urlopen(request) as response:
            return json.load(response)

    reply = post(
        {
            "q": ["<p>The dog is old.</p>"],
            "source": "auto",
            "target": "de",
            "format": "html",
            "alternatives": 2,
        }
    )
    assert (reply["translatedText"], len(reply["alternatives"][0])) == (
        ["<p>Der Hund ist alt.</p>"],
        2,
    )
    assert reply["detectedLanguage"][0]["language"] == "en"
    for bad in (
        {"q": "a", "source": "en", "target": "ja"},
        {"q": 5, **EN_DE},
        [],
        {"q": "\ud800", **EN_DE},
    ):
        with pytest.raises(urllib.error.HTTPError) as failure:
            post(bad)
        assert (failure.value.code, list(json.load(failure.value))) == (400, ["error"])


def test_the_page_in_a_browser(server):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import expect, sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.goto(server.http)
        page.select_option("[name=source]", "en")
        page.select_option("[name=target]", "fr")
        page.fill("textarea", "📦 The black dog sees the <img> boat.")
        page.click("button")
        for engine in "#neural", "#phrase":
            expect(page.locator(f"{engine} .target")).to_contain_text("<img>", timeout=30_000)
            expect(page.locator(f"{engine} .note")).to_contain_text(" ms")
            page.locator(f"{engine} .source").get_by_text("black").hover()
            expect(page.locator(f"{engine} .target .linked")).to_have_text("noir")
        assert page.locator("img").count() == 0
        page.select_option("[name=kind]", "query")
        page.fill("textarea", "red garden")
        page.click("button")
        expect(page.locator("#phrase li").first).to_have_text("red: rouge (1.00)", timeout=30_000)


def test_the_commands(server, tmp_path):
    def command(*arguments):
        done = run(*arguments, "--server", server.address, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout

    (tmp_path / "terms.csv").write_text("English;German\nhouse;Schloss\n")
    (tmp_path / "in.jsonl").write_text('{"id": 1, "title": "The dog is old."}\n\n{"id": 2}\n')
    (tmp_path / "in.html").write_text("<html>\n<p>The <b>dog</b>\n is old.</p>\n</html>\n")
    command("admin", "glossary", "put", "homes", "terms.csv", "--from", "en", "--to", "de")
    assert (
        command("admin", "glossary", "get", "homes")
        == "source\ttarget\tkind\nhouse\tSchloss\tterm\n"
    )
    translate = "translate", "--from", "en", "--to", "de"
    assert "Schloss" in command(*translate, "--glossary", "homes", "The house is small.")
    assert (
        command(*translate, "-i", "in.jsonl", "--field", "title")
        == '{"id": 1, "title": "Der Hund ist alt."}\n\n{"id": 2}\n'
    )
    assert (
        command(*translate, "-i", "in.html")
        == '<html lang="de">\n<p>Der <b>Hund</b> ist alt.</p>\n</html>\n'
    )
    query = "query", "-dog AND cat", "--from", "en", "--to", "de", "--syntax", "lucene"
    assert command(*query, "--format", "lucene").startswith("-((dog) OR (Hund")
    assert "de_title:(Hund" in command(*query, "--format", "lucene", "--field", "de=de_title")
    (tmp_path / "in.csv").write_text('id;title\n007;"The dog is old."\n')
    assert (
        command(*translate, "-i", "in.csv", "--field", "title")
        == 'id;title\n007;"Der Hund ist alt."\n'
    )
    assert (
        "name those to translate with --field" in run(*translate, "-i", tmp_path / "in.csv").stderr
    )
    listed = command("admin", "models")
    assert "\tneural\t1\ten to de, en to fr, en to ro\tanswers all\n" in listed
    assert "is a URL" in run(*translate, "a", "--server", f"http://{server.address}").stderr
    assert json.loads(command(*query))["translations"]["de"][0]["best"]["text"].startswith("Hund")
