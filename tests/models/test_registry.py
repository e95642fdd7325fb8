"""Getting models from a real HTTP server on loopback, which may be slow, cut off or wrong."""

import json
import os
import shutil
import subprocess
from functools import partial

import pytest

from dragoman.base.errors import SetupError
from dragoman.models import registry as registry_module
from dragoman.models.folder import ModelFolder
from dragoman.models.index import parse_index
from dragoman.models.registry import Registry
from dragoman.models.selection import NOTHING, Wanted, obtain
from dragoman.runtime import default_models
from dragoman.runtime.engines import check_model
from dragoman.runtime.settings import load_settings
from support.marian_models import write_model
from support.processes import DRAGOMAN, run
from support.registries import RegistryServer, write_registry

CHECK = partial(check_model, pack=False)
DIRECTIONS = "en-de de-en en-fr fr-en en-ja zh_hant-en hbs-en"


@pytest.fixture(scope="module")
def toys(tmp_path_factory):
    root = tmp_path_factory.mktemp("toys")
    for seed in range(3):
        write_model(root / str(seed), seed=seed, split=seed == 2)
    return [root / str(seed) for seed in range(3)]


@pytest.fixture
def server(toys, tmp_path, monkeypatch):
    monkeypatch.setenv("DRAGOMAN_CACHE_DIR", str(tmp_path / "cache"))
    models = [(each, toys[2 if each == "en-ja" else 0], {}) for each in DIRECTIONS.split()]
    with RegistryServer(write_registry(tmp_path / "registry", models)) as server:
        yield server


def obtained(place, *languages):
    models = obtain(Wanted(languages, languages), Registry(str(place)), CHECK)
    return [each.release.direction for each in models]


def chosen(registry, needed=NOTHING, **flags):
    settings = load_settings(None, {"registry": str(registry), **flags})
    named, fetched = default_models.choose_models(settings, needed, CHECK)
    return [each.path for each in named] + [each.release.direction for each in fetched]


def test_languages_get_their_models_to_and_from_english(server, caplog):
    assert obtained(server.url, "de-AT", "fr") == ["de-en", "en-de", "en-fr", "fr-en"]
    assert obtained(server.url, "ja", "zh-TW", "hr") == ["en-ja", "hbs-en", "zh_hant-en"]
    assert "no released model from ja" in caplog.text
    assert obtained(server.url, "all") == sorted(DIRECTIONS.split())
    with pytest.raises(SetupError, match="no released model from zh;"):
        obtained(server.url, "de", "zh")


def test_the_best_released_model_is_taken(toys, tmp_path):
    def comet(score):
        return {"metrics": {"flores200-plus": {"comet22": score}}}

    entries = [
        ("de-en", {"architecture": "base", "releaseStatus": "Nightly", **comet(0.99)}),
        ("de-en", {"architecture": "base-memory", "releaseStatus": "Release Android"}),
        ("de-en", comet(0.9)),
        ("en-de", {"architecture": "base", **comet(0.85)}),
        ("en-de", comet(0.86)),
        ("en-fr", {"releaseStatus": None}),
    ]
    root = write_registry(tmp_path, [(pair, toys[0], fields) for pair, fields in entries])
    releases = Registry(str(root)).index.releases
    found = {direction: each.architecture for direction, each in releases.items()}
    assert found == {"de-en": "base-memory", "en-de": "tiny"}


def test_a_fetched_model_is_pinned_until_it_is_pulled_and_needs_no_network(server, toys):
    obtained(server.url, "de", "ja")
    before = ModelFolder().pinned()["de-en"].paths
    write_registry(server.root, [(each, toys[1], {}) for each in ("de-en", "en-de")])
    server.requests.clear()
    assert obtained(server.url, "de", "ja") == ["de-en", "en-de", "en-ja"]
    assert not server.requests
    listing = run("models", "list", "--registry", server.url).stdout.splitlines()
    assert listing[1].split() == ["de-en", "tiny", "0", "MPL-2.0", "-", "-", "outdated"]
    assert "Updated firefox-de-en" in run("models", "pull", "--registry", server.url).stdout
    assert ModelFolder().pinned()["de-en"].paths != before
    assert all(path.exists() for path in before), "a running worker may yet load them"
    assert run("models", "remove", "--languages", "de").returncode == 0
    assert list(ModelFolder().pinned()) == ["en-ja"]
    assert not any(path.exists() for path in before)


@pytest.mark.parametrize(
    ("fault", "victim", "message"),
    [
        ("missing", ".bin", "Not Found"),
        ("cut", ".bin", "cut short"),
        ("cut with no length", ".spm", "cut short"),
        ("wrong", ".bin", "hash"),
        ("longer", ".bin", "larger"),
        ("shorter", ".bin", "smaller"),
        ("wrong", ".spm", "missing or damaged"),
        ("a web page", ".spm", "missing or damaged"),
        ("a web page", ".json", "not a registry's"),
        ("stalled", ".bin", "timed out"),
        ("dripping", ".bin", "too slow"),
    ],
)
def test_a_bad_download_is_named_and_leaves_nothing(server, monkeypatch, fault, victim, message):
    monkeypatch.setattr(registry_module, "_STALL_SECONDS", 1.0)
    server.fault, server.victim = fault, victim
    with pytest.raises(SetupError, match=message):
        obtained(server.url, "de")
    assert not [x for x in ModelFolder().root.rglob("*") if x.is_file() and ".locks" not in x.parts]
    server.fault = ""
    assert obtained(server.url, "de") == ["de-en", "en-de"]


@pytest.mark.parametrize("damaged", ["models.json", "catalogue.json", "de-en/*/*.bin"])
def test_damage_to_what_was_fetched_is_repaired(server, damaged):
    obtained(server.url, "de")
    [path] = ModelFolder().root.glob(damaged)
    path.write_bytes(path.read_bytes()[:50])
    assert obtained(server.url, "de") == ["de-en", "en-de"]
    CHECK(ModelFolder().pinned()["de-en"])


def test_two_processes_share_one_download(server):
    server.fault = "late"
    command = [*DRAGOMAN, "models", "pull", "--languages", "ja", "--registry", server.url]
    pulls = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [each.wait() for each in pulls] == [0, 0]
    assert [n for path, n in server.requests.items() if "json" not in path] == [1, 1, 1]


@pytest.mark.parametrize(
    "change",
    [
        *({"path": x} for x in ("../x", "/x", "a/../../x", "a\\..\\..\\x", "file:///x", "")),
        {"uncompressedHash": "../" * 21 + "x"},
        {"sourceLanguage": "../de"},
    ],
)
def test_no_entry_leads_outside_the_cache_or_the_registry(server, change):
    index = json.loads((server.root / "models.json").read_text())
    [entry] = index["models"]["de-en"]
    (entry if "sourceLanguage" in change else entry["files"]["model"]).update(change)
    releases = parse_index(json.dumps(index).encode(), "it").releases
    assert sorted(releases) == sorted(set(DIRECTIONS.split()) - {"de-en"})


def test_an_index_on_the_web_cannot_name_this_machines_files(server):
    index = json.loads((server.root / "models.json").read_text())
    (server.root / "models.json").write_text(json.dumps(index | {"baseUrl": server.root.as_uri()}))
    with pytest.raises(SetupError, match="lacks the files"):
        obtained(server.url, "de")
    assert obtained(server.root, "de") == ["de-en", "en-de"]


def test_a_pulled_folder_is_served_where_it_lies_and_can_be_mirrored(server, tmp_path):
    pull = "models", "pull", "--languages", "de,ja", "--registry", server.url
    assert run(*pull, "--into", tmp_path / "made").returncode == 0
    moved = shutil.move(tmp_path / "made", tmp_path / "volume")
    assert obtained(moved, "all") == ["de-en", "en-de", "en-ja"]
    assert not ModelFolder().pinned()
    with RegistryServer(moved) as mirror:
        assert obtained(mirror.url.removesuffix("models.json"), "ja") == ["en-ja"]


def test_with_nothing_named_there_is_always_something_to_serve(
    server, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(default_models, "_IMPATIENT_SECONDS", 0.3)
    server.fault, server.victim = "silent", ".json"
    assert chosen(server.url) == ["google-t5/t5-small"]
    [warning] = caplog.messages
    assert "did not answer in time" in warning
    assert "t5-small" in warning
    assert "\n" not in warning
    absent = tmp_path / "absent"
    assert chosen(absent, Wanted(["en"], ["fr"])) == ["google-t5/t5-small"]
    assert chosen(absent, models=("mine",)) == ["mine"]
    for named in {"languages": "de"}, {"needed": Wanted(["fr"], ["en"])}:
        with pytest.raises(SetupError, match="Cannot read"):
            chosen(absent, **named)
    server.fault = ""
    assert chosen(server.url, Wanted(["fr"], ["de"])) == ["en-de", "fr-en"]
    assert chosen(absent) == ["en-de", "fr-en"]
    assert chosen(server.url) == ["de-en", "en-de", "en-fr", "fr-en"]


@pytest.mark.parametrize("value", ["en,de", " en, de ", '["en", "de"]'])
def test_languages_are_a_list_or_text(value, monkeypatch):
    assert load_settings(None, {"languages": ("en", "de,en")}).languages == ("en", "de")
    monkeypatch.setitem(os.environ, "DRAGOMAN_LANGUAGES", value)
    assert load_settings(None, {}).languages == ("en", "de")
    with pytest.raises(SetupError, match="'german' is not a language code"):
        load_settings(None, {"languages": ("german",)})
