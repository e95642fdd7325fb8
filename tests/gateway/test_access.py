import asyncio
import json
import shutil
import ssl
import time

import aiohttp
import grpc
import pytest

from dragoman.base.errors import SetupError
from dragoman.client import AsyncClient, Correction, Tls, TranslationError
from dragoman.gateway.app import GatewaySetup
from dragoman.gateway.auth.rate_limits import TokenBucket
from dragoman.gateway.auth.tokens import Tokens
from dragoman.gateway.settings import GatewaySettings
from dragoman.v1 import translation_pb2 as api
from support.certificates import issue
from support.cluster import EN_DE

TOKENS = [
    {"name": "shop"},
    {"name": "shop-editor", "tenant": "shop", "right": "write"},
    {"name": "news", "right": "write"},
    {"name": "operator", "right": "admin", "tenant": "default"},
    {"name": "slow", "rate": 0.01, "burst": 6},
    {"name": "paced", "rate": 50, "burst": 1},
]
FORM = {"q": "red scarf", "source": "en", "target": "de"}


def secret(name):
    return f"{name}-0123456789abcdef"


def write_tokens(path, tokens=TOKENS):
    tables = [{"secret": secret(each["name"])} | each for each in tokens]
    lines = [
        "[[tokens]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in t.items()) for t in tables
    ]
    path.write_text("".join(lines))
    return path


async def guarded(cluster, tmp_path, **settings):
    path = write_tokens(tmp_path / "tokens.toml")
    gateway = await cluster.gateway(tokens_file=path, data_dir=tmp_path, http_port=0, **settings)
    for name in [each["name"] for each in TOKENS] + ["stranger"]:
        client = AsyncClient(gateway.address, retries=0, token=secret(name))
        setattr(gateway, name.replace("-", "_"), await cluster.enter_async_context(client))
    return gateway


async def refusal(call):
    with pytest.raises(TranslationError) as raised:
        await call
    return raised.value.reason or raised.value.code.name


async def stream(client, count):
    return [r.text async for _, r in client.translate_stream(enumerate(["a b"] * count), **EN_DE)]


async def test_every_method_needs_a_token_and_each_change_a_right(cluster, tmp_path):
    await cluster.worker()
    gateway = await guarded(cluster, tmp_path)
    denied = {"shop": set(), "news": set(), "operator": set()}
    for method in api.DESCRIPTOR.services_by_name["TranslationService"].methods:
        if method.client_streaming:
            assert await refusal(stream(gateway.stranger, 1)) == "BAD_TOKEN"
            continue
        request = getattr(api, f"{method.name}Request")()
        for client in gateway.client, gateway.stranger:
            assert await refusal(client.call(method.name, request)) == "BAD_TOKEN"
        for name, methods in denied.items():
            try:
                await getattr(gateway, name).call(method.name, request)
            except TranslationError as error:
                assert error.reason != "INTERNAL"
                methods.update([method.name] if error.reason == "MISSING_RIGHT" else [])
    assert denied["operator"] == set()
    assert denied["news"] == {"PurgeCache", "PutRoute", "DeleteRoute"} | {
        "ListRecords",
        "GetRecord",
        "PutRecord",
    }
    writes = {"PutGlossary", "DeleteGlossary", "SubmitFeedback", "AcceptBaseline", "ListCanaries"}
    assert denied["shop"] == denied["news"] | writes


async def test_tenants_share_neither_cache_nor_glossaries(cluster, tmp_path):
    await cluster.worker()
    gateway = await guarded(cluster, tmp_path)

    async def translate(client, **options):
        return (await client.translate(["red scarf"], **EN_DE, **options))[0]

    assert [(await translate(gateway.shop)).cached for _ in range(3)] == [False, True, True]
    await asyncio.sleep(0.1)  # until it is in Redis too
    assert (await translate(gateway.shop_editor)).cached
    assert not (await translate(gateway.news)).cached
    assert await refusal(translate(gateway.stranger)) == "BAD_TOKEN"

    await gateway.shop_editor.put_glossary("terms", {"scarf": "Schal"})
    assert (await translate(gateway.shop, glossaries="terms")).text == "RED Schal"
    for other in gateway.news, gateway.operator:
        assert await other.list_glossaries() == []
        for name in "terms", "shop.terms":
            assert await refusal(other.get_glossary(name)) == "UNKNOWN_GLOSSARY"
            assert await refusal(other.delete_glossary(name)) == "UNKNOWN_GLOSSARY"
            assert await refusal(translate(other, glossaries=name)) == "UNKNOWN_GLOSSARY"
    await gateway.news.put_glossary("terms", {"scarf": "Tuch"})
    assert (await translate(gateway.news, glossaries="terms")).text == "RED Tuch"
    assert (await translate(gateway.shop, glossaries="terms")).text == "RED Schal"


async def test_a_rate_limit_holds_across_gateways_and_cached_answers(redis_cluster, tmp_path):
    await redis_cluster.worker()
    first, second = [await guarded(redis_cluster, tmp_path) for _ in range(2)]
    await asyncio.sleep(0.4)
    for _ in range(3):
        await first.slow.translate(["red", "blue"], **EN_DE)
    assert await refusal(first.slow.translate(["red", "blue"], **EN_DE)) == "RATE_LIMITED"
    await asyncio.sleep(1)
    assert await refusal(second.slow.list_models()) == "RATE_LIMITED"
    assert await second.shop.list_models()
    assert await stream(first.paced, 10) == ["A B"] * 10, "a stream waits, and is not refused"


def test_a_bucket_lends_and_refills(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    bucket = TokenBucket(10, None)
    assert [bucket.take(30), bucket.take(1)] == [True, False]
    now[0] = 2.0
    assert not bucket.take(1)
    now[0] = 1000.0
    assert sum(bucket.take(1) for _ in range(50)) == 10


async def test_the_http_port_has_the_same_rules(cluster, tmp_path):
    await cluster.worker()
    gateway = await guarded(cluster, tmp_path)

    async def post(path, name=None, **fields):
        headers = {"Authorization": f"bearer {secret(name)}"} if name else {}
        async with session.post(gateway.http + path, json=FORM | fields, headers=headers) as reply:
            assert reply.headers["X-Request-Id"]
            return reply.status, await reply.json()

    async with aiohttp.ClientSession() as session:
        for path in "/translate", "/detect", "/suggest", "/try/text", "/try/query":
            assert (await post(path))[0] == (await post(path, "stranger"))[0] == 401
        translated = 200, {"translatedText": "RED SCARF", "marks": []}
        assert await post("/translate", "shop") == translated
        assert await post("/translate", api_key=secret("shop")) == translated
        assert (await post("/translate", api_key=secret("shop"), q="a" * (2 << 20)))[0] == 401
        assert (await post("/suggest", "shop", s="Roter Schal"))[0] == 403
        assert await post("/suggest", "news", s="Roter Schal") == (200, {"success": True})
        assert [(await post("/translate", "slow"))[0] for _ in range(7)] == [200] * 6 + [429]
    assert gateway.metric("feedback_segments_total") == 1
    assert (await gateway.shop.translate(["red scarf"], **EN_DE))[0].cached
    assert not (await gateway.operator.translate(["red scarf"], **EN_DE))[0].cached


async def test_a_revoked_token_stops_at_once_and_a_bad_file_changes_nothing(cluster, tmp_path):
    await cluster.worker()
    gateway = await guarded(cluster, tmp_path)

    async def texts():
        yield 0, "before"
        write_tokens(tmp_path / "tokens.toml", TOKENS[1:])
        await asyncio.sleep(1.5)
        yield 1, "after"

    answers = gateway.shop.translate_stream(texts(), **EN_DE)
    assert (await anext(answers))[1].text == "BEFORE"
    assert await refusal(anext(answers)) == "BAD_TOKEN"
    (tmp_path / "tokens.toml").write_text("")
    await asyncio.sleep(1.2)
    assert await refusal(gateway.client.list_models()) == "BAD_TOKEN"
    assert await gateway.news.submit_feedback([Correction("a b c d", "A B C D")], **EN_DE) > 99


@pytest.mark.parametrize(
    ("tokens", "cause"),
    [
        ([{"name": "a", "secret": "hunter2"}], "at least 16"),
        ([{"name": "a"}, {"name": "b", "secret": secret("a")}], "of its own"),
        ([{"name": "a", "right": "root"}], "tokens.0.right"),
        ([{"name": "a", "rights": "write"}], "no such setting"),
        ([{"name": "a.b"}], "tokens.0.name"),
        ([], "required"),
    ],
)
def test_a_bad_tokens_file_is_named_without_its_secrets(tmp_path, tokens, cause):
    with pytest.raises(SetupError, match=cause) as raised:
        Tokens(write_tokens(tmp_path / "tokens.toml", tokens))
    assert not any(each in str(raised.value) for each in ("hunter2", "0123456789"))


def test_leaving_loopback_takes_authentication_or_a_setting(tmp_path):
    def read(**settings):  # binds nothing
        return GatewaySetup.read(GatewaySettings(canary_seconds=0, **settings))

    pems = issue(tmp_path)
    tls = {"tls_cert": pems.cert, "tls_key": pems.key}
    for settings in {"host": "0.0.0.0"}, {"host": "::"}, {"host": "0.0.0.0", **tls}:
        with pytest.raises(SetupError, match="allow_unauthenticated"):
            read(**settings)
    assert read(host="localhost")
    assert read(host="0.0.0.0", allow_unauthenticated=True)
    assert read(host="0.0.0.0", tokens_file=write_tokens(tmp_path / "tokens.toml"))
    assert read(host="0.0.0.0", tls_client_ca=pems.ca, **tls)
    with pytest.raises(SetupError, match="both tls_cert and tls_key"):
        read(host="0.0.0.0", tls_client_ca=pems.ca)
    with pytest.raises(SetupError, match="key that matches"):
        read(tls_cert=pems.cert, tls_key=issue(tmp_path / "other").key)


async def reaches(gateway, tls):
    """Whether gRPC and HTTP answer."""
    context = ssl.create_default_context(cafile=tls.ca) if tls else False
    if tls and tls.cert:
        context.load_cert_chain(tls.cert, tls.key)
    url = gateway.http.replace("http", "https" if tls else "http") + "/languages"
    async with AsyncClient(gateway.address, retries=0, tls=tls) as c, aiohttp.ClientSession() as s:
        found = await asyncio.gather(
            c.list_models(), s.get(url, ssl=context), return_exceptions=True
        )
    return [not isinstance(each, Exception) for each in found]


@pytest.mark.parametrize("mutual", [False, True])
async def test_tls_on_both_ports_with_renewal(redis_cluster, tmp_path, mutual):
    served, first, second = tmp_path / "served", issue(tmp_path / "1"), issue(tmp_path / "2")
    shutil.copytree(tmp_path / "1", served)
    files = {"tls_cert": served / "cert.pem", "tls_key": served / "key.pem"}
    gateway = await redis_cluster.gateway(
        http_port=0, **files, tls_client_ca=served / "ca.pem" if mutual else None
    )
    assert await reaches(gateway, Tls(first.ca, first.cert, first.key)) == [True, True]
    assert await reaches(gateway, Tls(first.ca)) == [not mutual] * 2
    assert await reaches(gateway, Tls(first.ca, second.cert, second.key)) == [not mutual] * 2
    assert await reaches(gateway, None) == await reaches(gateway, Tls(second.ca)) == [False, False]
    shutil.copytree(tmp_path / "2", served, dirs_exist_ok=True)
    await asyncio.sleep(1.5)
    assert await reaches(gateway, Tls(second.ca, second.cert, second.key)) == [True, True]
    assert await reaches(gateway, Tls(second.ca, first.cert, first.key)) == [not mutual] * 2


@pytest.mark.parametrize("name", ["/etc", "../shout", "google-t5/t5-base", "shout@1"])
async def test_a_caller_can_name_only_a_served_model(cluster, name):
    await cluster.worker()
    gateway = await cluster.gateway()
    with pytest.raises(TranslationError) as raised:
        await gateway.translate("red", model=name)
    assert (raised.value.code, raised.value.reason) == (grpc.StatusCode.NOT_FOUND, "UNKNOWN_MODEL")


async def test_the_page_asks_for_a_token(redis_cluster, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    from playwright.async_api import async_playwright, expect

    await redis_cluster.worker()
    gateway = await guarded(redis_cluster, tmp_path)
    async with async_playwright() as playwright:
        page = await (await playwright.chromium.launch(executable_path=chromium)).new_page()
        await page.goto(gateway.http)
        await page.get_by_label("Token").fill(secret("shop"))
        await page.fill("textarea", "red scarf")
        await page.select_option("[name=source]", "en")
        await page.click("button")
        await expect(page.locator("#neural .target")).to_have_text("RED SCARF", timeout=30_000)
