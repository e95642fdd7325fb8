"""The HTTP port, as LibreTranslate's clients and browsers use it."""

import random
from urllib.parse import parse_qsl, urlencode

import aiohttp
import pytest

from dragoman.gateway.api.http_requests import _form
from support.cluster import EN_DE, Cluster

FORM = {"q": "red scarf", **EN_DE}


@pytest.fixture
async def start():
    async with Cluster() as cluster, aiohttp.ClientSession() as session:
        await cluster.worker(room=256, targets=["de"])

        async def start(**settings):
            gateway = await cluster.gateway(http_port=0, **settings)

            async def ask(path, method="POST", **options):
                async with session.request(method, gateway.http + path, **options) as reply:
                    return reply.status, await reply.json()

            return ask

        yield start


async def test_the_routes_that_describe_the_service_need_no_key_or_body(start, tmp_path):
    (tmp_path / "tokens").write_text(f'[[tokens]]\nname = "a"\nsecret = "{"s" * 16}"')
    ask, headers = (
        await start(tokens_file=tmp_path / "tokens"),
        {"Content-Type": "application/json"},
    )
    status, languages = await ask("/languages", "GET", headers=headers)
    assert (status, [each["code"] for each in languages]) == (200, ["de", "en"])
    assert await ask("/health", "GET") == (200, {"status": "ok"})
    _, settings = await ask("/frontend/settings", "GET")
    assert (settings["keyRequired"], settings["language"]["target"]["code"]) == (True, "de")


async def test_a_text_in_an_unserved_language_fails_alone(start):
    ask = await start()
    texts = ["The house is very small and old.", "Das Haus ist sehr klein und schön."]
    status, body = await ask("/translate", json={"q": texts, "source": "auto", "target": "en"})
    assert (status, body["translatedText"]) == (200, texts)
    assert [bool(each) for each in body["errors"]] == [False, True]
    assert (await ask("/translate", json={"q": texts[1], "source": "auto", "target": "en"}))[
        0
    ] == 400


async def test_every_kind_of_body_gives_the_text_and_its_marks(start):
    ask, fields = await start(), FORM | {"q": "Grün & 100% + so.\n" * 2000}
    wanted = 200, {"translatedText": fields["q"].upper(), "marks": []}
    assert await ask("/translate", json=fields) == wanted
    assert await ask("/translate", data=fields) == wanted
    assert (
        await ask("/translate", data=aiohttp.FormData(fields, default_to_multipart=True)) == wanted
    )


async def test_markdown_keeps_its_code(start):
    ask, fields = await start(), FORM | {"q": "# Scarf\n\nRun `make` now.\n", "format": "markdown"}
    _, reply = await ask("/translate", json=fields)
    assert reply["translatedText"] == "# SCARF\n\nRUN `make` NOW.\n"


async def test_marks_are_named():
    async with Cluster() as cluster, aiohttp.ClientSession() as session:
        await cluster.worker(rewrite=lambda text: "Siehe")
        gateway = await cluster.gateway(http_port=0)
        fields = FORM | {"q": ["See www.example.com now", "See"]}
        async with session.post(f"{gateway.http}/translate", json=fields) as reply:
            first, second = (await reply.json())["marks"]
    assert ("incomplete" in first, second) == (True, [])


@pytest.mark.parametrize("seed", range(5))
async def test_a_form_reads_as_the_library_reads_it(seed):
    text = "".join(random.Random(seed).choices("aé房 +%&=🧣", k=20_000))
    body = urlencode({"q": text, "é": ""}) + "&bad=%zz%"
    assert await _form(body.encode(), "utf-8") == dict(parse_qsl(body, keep_blank_values=True))


@pytest.mark.parametrize(
    ("settings", "host", "origin", "status"),
    [
        ({}, "localhost:5000", None, 200),
        ({}, "[::1]:5000", "http://[::1]:5000", 200),
        ({}, "localhost:5000", "https://example.com", 403),
        ({}, "localhost:5000", "http://localhost:3000", 403),
        ({}, "localhost:5000", "null", 403),
        ({}, "example.com:5000", None, 403),
        ({"http_hosts": ["Example.com"]}, "example.com", "http://example.com", 200),
        ({"allow_unauthenticated": True}, "gateway:5000", None, 200),
        ({"allow_unauthenticated": True}, "example.com", "http://example.com", 403),
    ],
)
async def test_with_no_tokens_other_sites_are_refused(start, settings, host, origin, status):
    ask, headers = await start(**settings), {"Host": host} | ({"Origin": origin} if origin else {})
    assert (await ask("/translate", data=FORM, headers=headers))[0] == status
