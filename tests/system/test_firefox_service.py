"""The real Firefox models behind real processes, fetched from a registry on loopback."""

import os
from pathlib import Path

import pytest

from dragoman.client import Client, TranslationError
from support.processes import Processes, run
from support.redis_server import RedisServer, wait_until
from support.registries import RegistryServer, real_models, write_registry

EN_PT = {"source": "en", "target": "pt"}


@pytest.fixture(scope="module")
def registry(data, tmp_path_factory):
    """Portuguese also stands in for Galician, so that there is a pair to pivot."""
    models = [
        *real_models(data),
        ("gl-en", data / "firefox/pt-en", {}),
        ("en-gl", data / "firefox/en-pt", {}),
    ]
    with RegistryServer(write_registry(tmp_path_factory.mktemp("registry"), models)) as server:
        yield server


@pytest.fixture(scope="module")
def variables(registry, tmp_path_factory):
    """A cache folder of its own, with the kernels that have been compiled already."""
    cache, usual = tmp_path_factory.mktemp("cache"), Path(os.environ["DRAGOMAN_CACHE_DIR"])
    (usual / "kernels").mkdir(parents=True, exist_ok=True)
    (cache / "kernels").symlink_to(usual / "kernels")
    return os.environ | {"DRAGOMAN_CACHE_DIR": str(cache), "DRAGOMAN_REGISTRY": registry.url}


@pytest.fixture(scope="module")
def service(variables, data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    sides = ((data / f"flores/dev.{x}").read_text().splitlines()[:40] for x in ("en", "pt"))
    (folder / "set.tsv").write_text("".join(f"{a}\t{b}\n" for a, b in zip(*sides, strict=True)))
    (folder / "config.toml").write_text(
        f'[[reference_sets]]\nname = "a"\nsource = "en"\ntarget = "pt"\npath = "{folder}/set.tsv"'
    )
    with RedisServer(folder) as redis, Processes(folder) as processes:
        options = "--languages", "pt,gl", "--redis", redis.url, "--config", folder / "config.toml"
        canary = {"DRAGOMAN_CANARY_SECONDS": "3600"}
        yield processes.dragoman("serve", *options, env=variables | canary).address


def test_a_command_fetches_only_the_model_that_it_needs(variables, registry):
    done = run("translate", "--from", "pt", "--to", "en", "A casa é pequena.", env=variables)
    assert done.stdout == "The house is small.\n", done.stderr
    assert len(registry.requests) == 3
    unserved = run("translate", "--from", "ja", "--to", "en", "家", env=variables)
    assert "no released model from ja" in unserved.stderr


def test_every_feature_works(service, registry):
    with Client(service) as client:
        [page] = client.translate(["I bought a <b>red</b> car."], **EN_PT, format="html")
        assert (page.model, "carro <b>vermelho</b>" in page.text) == ("firefox-en-pt", True)
        [fixed] = client.translate(
            ["The kettle is hot."], **EN_PT, glossary_entries={"kettle": "Zumbo"}
        )
        assert "Zumbo" in fixed.text
        assert not fixed.marks
        [several] = client.translate(["The house is small."], **EN_PT, n_best=3, align=True)
        assert len(several.hypotheses) == 3
        assert several.links
        [pivoted] = client.translate(["A casa é pequena."], source="gl", target="pt")
        assert (pivoted.text, pivoted.pivot) == ("A casa é pequena.", "en")
        [words] = client.translate_query("red car", **EN_PT).translations["pt"]
        assert [term.alternatives[0].text for term in words.terms] == ["vermelho", "carro"]
        requests = registry.requests.total()
        with pytest.raises(TranslationError, match="does not translate en to de"):
            client.translate(["No caller causes a download."], source="en", target="de")
        assert registry.requests.total() == requests
    listed = wait_until(lambda: run("admin", "baseline", "list", "--server", service).stdout)
    assert float(listed.split("BLEU ")[1].split()[0]) > 35


def test_a_model_teaches_a_pack(variables, data, tmp_path):
    lines = (data / "flores/dev.en").read_text().splitlines()[:300]
    (tmp_path / "text").write_text("\n".join(lines))
    options = "--from", "en", "--to", "pt"
    done = run("distill", tmp_path / "text", *options, "-o", tmp_path / "pack", env=variables)
    assert done.returncode == 0, done.stderr
    answer = run("translate", *options, "--model", tmp_path / "pack", "the government")
    assert "governo" in answer.stdout
