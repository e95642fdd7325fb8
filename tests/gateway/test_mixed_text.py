"""Several languages, attributes and large texts through a gateway, with engines that only shout."""

import asyncio
import threading

import pytest

from dragoman.gateway.translate.threads import run_by_size
from dragoman.text.interruption import AbandonedError, checkpoint
from support.cluster import EN_DE, Cluster, eventually

ENGLISH, GERMAN = "The garden is very large.", "Wir haben morgen leider geschlossen."
FRENCH, DUTCH = "Nous sommes fermés demain matin.", "Het huis is klein en de tuin is groot."


@pytest.fixture
async def gateway():
    async with Cluster() as cluster:
        await cluster.worker()
        await cluster.worker(name="back", source="fr", targets=["en"], engine="PHRASE")
        yield await cluster.gateway()


async def test_a_language_that_is_not_served_is_named(gateway):
    found = await gateway.client.detect_language([DUTCH, "Где находится вокзал?", "gift boot"])
    assert [each.language for each in found] == ["nl", "ru", "en"]
    [result] = await gateway.client.translate([DUTCH], target="de")
    assert result.error.reason == "UNSUPPORTED_LANGUAGE_PAIR"


@pytest.mark.parametrize(
    ("other", "marks"),
    [(GERMAN, ()), (DUTCH, ("untranslated",)), ("Мы едем домой.", ("untranslated",))],
)
async def test_a_sentence_in_another_language_stays(gateway, other, marks):
    result = await gateway.translate(f"{ENGLISH} {other}")
    assert (result.text, result.marks) == (f"{ENGLISH.upper()} {other}", marks)


async def test_with_no_source_each_sentence_goes_from_its_own_language(gateway):
    result = await gateway.translate(f"{GERMAN} {GERMAN} Danke. {ENGLISH} {FRENCH}", source=None)
    assert result.text == f"{GERMAN} {GERMAN} Danke. {ENGLISH.upper()} {FRENCH.upper()}"
    assert (result.detection.language, result.marks) == ("de", ())


@pytest.mark.parametrize(
    ("format", "text", "expected"),
    [
        (
            "html",
            """<html lang=en-GB><p title='a "b"'><img alt=cat src=cat>go <i lang=fr>on</i>""",
            """<html lang="de"><p title='A "B"'><img alt="CAT" src=cat>GO <i lang=fr>ON</i>""",
        ),
        (
            "html",
            "<input type=submit value=go><input value=go><a translate=no title=go>go</a>",
            '<input type=submit value="GO"><input value=go><a translate=no title=go>go</a>',
        ),
        ("html", "<pre>go on</pre>go", "<pre>go on</pre>GO"),
        ("html", "only <b>$1,299.50</b> a m<sup>2</sup>", "ONLY <b>$1.299,50</b> A m<sup>2</sup>"),
        ("markdown", "go *on*\nnow ![a cat](cat.png)", "GO *ON* NOW ![A CAT](cat.png)"),
    ],
)
async def test_markup(gateway, format, text, expected):
    assert (await gateway.translate(text, format=format)).text == expected


async def test_neighbouring_links_are_translated_apart():
    async with Cluster() as cluster:
        await cluster.worker()
        gateway = await cluster.gateway()
        await gateway.translate("<a>shoes</a> | <a>bags</a>", format="html")
        alone = await gateway.translate("<a>bags</a>", format="html")
        assert (alone.text, alone.cached) == ("<a>BAGS</a>", True)


async def test_two_elements_in_one_word_are_translated_apart_and_marked(gateway):
    result = await gateway.translate("a <b>rain</b><i>coat</i> here", format="html")
    assert (result.text, result.marks) == ("A <b>RAIN</b><i>COAT</i> HERE", ("fragmented",))


async def test_a_stuck_word_table_does_not_fail_a_query():
    async with Cluster() as cluster:
        await cluster.worker()
        table = await cluster.worker(name="table", engine="PHRASE")
        gateway = await cluster.gateway()
        # The table is held by the word "wait". The other engine reads "wait," and goes on.
        result = await gateway.client.translate_query(
            "wait, go", **EN_DE, engine="neural", timeout=4
        )
        table.gate.set()
        assert result.translations["de"][0].best.text == "WAIT, GO"


async def test_work_stops_when_its_caller_leaves_and_never_holds_up_smaller_work():
    started, ends = threading.Event(), []

    def endless():
        started.set()
        try:
            while not threading.Event().wait(0.001):
                checkpoint()
        except AbandonedError as error:
            ends.append(error)

    large = asyncio.create_task(run_by_size(1 << 23, endless))
    try:
        await eventually(started.is_set)
        assert [await run_by_size(size, lambda: "done") for size in (10, 100_000)] == ["done"] * 2
    finally:
        large.cancel()
    await eventually(lambda: len(ends) == 1)
