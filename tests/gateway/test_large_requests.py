"""A request that is worked through in pieces gives what it would have given whole."""

import asyncio
import random

import pytest

from dragoman.client import TranslationError
from dragoman.gateway.api import service
from dragoman.gateway.errors import RefusalError
from dragoman.gateway.translate.budget import Budget
from dragoman.v1 import translation_pb2 as api
from support.cluster import EN_DE, Cluster

MIB = 1 << 20
PAIR = {"source_language_code": "en", "target_language_code": "de"}


def prose(count, separators=(" ", " ", "\n", "\r\n\r\n"), first=0):
    chance = random.Random(count)
    return "".join(
        f"House {n} at www.example.com/{n} in {'a big ' * (n % 7)}town.{chance.choice(separators)}"
        for n in range(first, first + count)
    )


PAGE = "".join(
    f"<div><p>See <b>house {n}</b> &amp; more.<p translate=no>Keep <i>{n}</i> so.</div>"
    f"<pre>Line  {n}\nNext</pre>"
    for n in range(150)
)
MARKDOWN = (
    "".join(
        f"# Part {n}\n\nSee *house* {n} on the [map].\n\n```\nkeep\n\nthis\n```\n\n- One\n- Two\n\n"
        for n in range(200)
    )
    + "[map]: /map\n"
)
REQUESTS = {
    "lines": ([prose(300)], {"align": True}),
    "one line": ([prose(300, [" "])], {"align": True}),
    "chinese": (["".join(f"第{n}号房子很小。" for n in range(1500))], {"align": True}),
    "mixed sizes": (["One.", prose(250), "", *prose(200).splitlines(), " " * 9000], {}),
    "html": ([PAGE], {"format": api.FORMAT_HTML, "align": True}),
    "a page": (
        [f"<html lang=en><body>{PAGE}<img alt='A house'>"],
        {"format": api.FORMAT_HTML},
    ),
    "markdown": ([MARKDOWN], {"format": api.FORMAT_MARKDOWN, "align": True}),
    "long blocks": (
        [
            "Name | Size\r\n:-- | --:\r\n" + "A *red* house | small\r\n" * 900 + "\r\nThe end.",
            "| a |\n|---|\n" + "| See [this]. |\n" * 900 + "Last row\n\n[this]: /place\n",
            "See:\n\n~~~~ sh\n" + "keep | this\n\n~~~\n" * 900 + "~~~~\nThe end.\n",
        ],
        {"format": api.FORMAT_MARKDOWN, "align": True},
    ),
    "n-best": ([prose(40, ["\n"])], {"n_best": 16, "align": True}),
    "one paragraph": (
        ["".join(f"The <b>house</b> {n} is <i>small</i>. " for n in range(700))],
        {"format": api.FORMAT_HTML},
    ),
    "a failure": ([prose(200) + "\nraise it\n" + prose(20), "Fine."], {}),
}


@pytest.fixture
async def gateway():
    async with Cluster() as cluster:
        await cluster.worker(room=256, rewrite=lambda text: text.upper() + " X")
        yield await cluster.gateway(max_reply_bytes=MIB)


async def both_ways(gateway, monkeypatch, method, request):
    assert service.is_large(request.ByteSize(), request.options)
    request.options.no_store = True
    in_pieces = await gateway.client.call(method, request)
    monkeypatch.setattr(service, "is_large", lambda *_: False)
    return in_pieces, await gateway.client.call(method, request)


@pytest.mark.parametrize("name", REQUESTS)
async def test_pieces_give_the_same_results(gateway, monkeypatch, name):
    texts, options = REQUESTS[name]
    request = api.TranslateRequest(texts=texts, options=api.Options(**options), **PAIR)
    in_pieces, whole = await both_ways(gateway, monkeypatch, "Translate", request)
    for ours, theirs in zip(in_pieces.results, whole.results, strict=True):
        ours, theirs = ours.translation.hypotheses, theirs.translation.hypotheses
        assert [x.score for x in ours] == pytest.approx([x.score for x in theirs])
        assert len({each.text for each in ours}) == options.get("n_best", 0)
        if ours:  # the test engine's runners-up all tie
            assert (ours[0].text, ours[0].links) == (theirs[0].text, theirs[0].links)
            assert {len(each.links) for each in ours} == {len(ours[0].links)}
        del ours[:], theirs[:]
    assert in_pieces == whole


async def test_a_markdown_block_that_cannot_be_cut_is_refused_alone(gateway):
    texts = [prose(100) + "\n\n> |a|b|\n> |-|-|\n" + "> |a|b|\n" * 6000, "Fine."]
    large, small = await gateway.client.translate(texts, format="markdown", **EN_DE)
    assert (large.error.reason, small.text) == ("TEXT_TOO_LARGE", "FINE. X")


async def test_sections_and_detection_too(gateway, monkeypatch):
    sections = [api.Section(texts=texts) for texts in ([prose(200), "One more."], [], ["The end."])]
    request = api.TranslateSectionsRequest(sections=sections, target_language_code="de")
    in_pieces, whole = await both_ways(gateway, monkeypatch, "TranslateSections", request)
    for response in in_pieces, whole:
        for result in (result for section in response.sections for result in section.results):
            assert result.translation.detection.language_code == "en"
            result.translation.ClearField("detection")
    assert in_pieces == whole


@pytest.mark.parametrize("method", ["TranslateSections", "ClassifySections"])
async def test_a_model_that_reads_sections_gets_each_whole(monkeypatch, method):
    async with Cluster() as cluster:
        await cluster.worker(room=256, topics=["life"], rewrite=lambda text: text[:9])
        sections = [api.Section(texts=[prose(n % 5, first=n), "The end."]) for n in range(60)]
        languages = PAIR if method == "TranslateSections" else {"language_code": "en"}
        request = getattr(api, f"{method}Request")(sections=sections, **languages)
        in_pieces, whole = await both_ways(await cluster.gateway(), monkeypatch, method, request)
    assert in_pieces == whole
    assert 'name: "House 59 "' in str(whole)


async def test_only_late_pieces_fall_back_and_the_text_says_so():
    async with Cluster() as cluster:
        await cluster.worker(room=256)
        table = await cluster.worker(name="table", engine="PHRASE", room=256, rewrite=str.lower)
        table.gate.set()
        gateway = await cluster.gateway()
        result = await gateway.translate(f"Start.\n{prose(300)}\nwait Here", timeout=4)
    assert (result.fallback, result.engine) == (True, "phrase")
    assert (result.text[:6], result.text[-9:]) == ("START.", "wait here")


async def test_a_large_text_in_a_stream_and_from_the_cache(gateway):
    text = prose(300)
    first = await gateway.translate(text, source="auto")
    streamed = gateway.client.translate_stream([(1, text)], **EN_DE)
    [again] = [result async for _, result in streamed]
    assert (again.text, again.cached, first.cached) == (first.text, True, False)


async def test_a_huge_call_evicts_no_other_callers_sentences():
    async with Cluster() as cluster:
        await cluster.worker(room=256)
        gateway = await cluster.gateway(cache_memory_bytes=100_000)
        await gateway.translate("red scarf")
        assert (await gateway.translate(prose(500) + " " * MIB)).text.startswith("HOUSE 0")
        assert (await gateway.translate("red scarf")).cached


async def test_a_reply_has_a_limit_whatever_makes_it_large(gateway):
    with pytest.raises(TranslationError, match="reply would have over") as raised:
        await gateway.translate("The cat.\n" * 3000, glossary_entries={"cat": "x" * 500})
    assert raised.value.reason == "REQUEST_TOO_LARGE"


async def test_a_budget_admits_small_claims_and_the_tenant_that_holds_least():
    budget, admitted, ends = Budget(10 * MIB, most_waiting=9 * MIB), [], {}

    async def claim(name, size):
        async with budget.reserve(name[0], size * MIB):
            admitted.append(name)
            await ends[name].wait()

    tasks = {}
    for name, size in {"a1": 4, "a2": 4, "a3": 4, "b1": 4, "c1": 1, "c2": 4}.items():
        ends[name], tasks[name] = asyncio.Event(), asyncio.create_task(claim(name, size))
        await asyncio.sleep(0)
    assert admitted == ["a1", "a2", "c1"]
    with pytest.raises(RefusalError, match="no room"):
        await tasks.pop("c2")
    tasks["a1"].cancel()
    await asyncio.wait([tasks.pop("a1")])
    for end in ends.values():
        end.set()
    await asyncio.gather(*tasks.values())
    assert admitted[3:] == ["b1", "a3"]
    async with budget.reserve("d", 1000 * MIB) as whole:  # so all of it has come back
        with pytest.raises(RefusalError, match="no room"):
            budget.grow(whole, 11 * MIB)
