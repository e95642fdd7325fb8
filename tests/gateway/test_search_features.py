"""Queries, glossaries, languages and HTML through a gateway, with engines that only shout."""

import pytest
from grpc import StatusCode

from dragoman.client import Entry, TranslationError
from support.cluster import EN_DE, Cluster, eventually


@pytest.fixture
async def gateway(tmp_path):
    async with Cluster() as cluster:
        await cluster.worker()
        await cluster.worker(name="back", source="fr", targets=["en"], engine="PHRASE")
        yield await cluster.gateway(data_dir=tmp_path)


def linked_words(source, result):
    return [(source[a:b], result.text[c:d]) for a, b, c, d in result.links]


async def test_links_count_code_points_through_masks_sentences_and_html(gateway):
    text = "📦 See {name}.  Go on"
    result = await gateway.translate(text, align=True)
    assert result.text == "📦 SEE {name}.  GO ON"
    assert linked_words(text, result) == [
        ("See", "SEE"),
        ("{name}", "{name}"),
        (".", "."),
        ("Go", "GO"),
        ("on", "ON"),
    ]
    page = "<p>a &amp;\n  <b>big</b></p>"
    result = await gateway.translate(page, align=True, format="html")
    assert linked_words(page, result) == [("a", "A"), ("&amp;", "&amp;"), ("big", "BIG")]
    assert not (await gateway.translate(page, format="html")).links


async def test_glossaries_are_stored_changed_and_survive_a_restart(cluster, tmp_path):
    await cluster.worker()
    gateway = await cluster.gateway(data_dir=tmp_path)

    async def translated(**options):
        return (await gateway.translate("Yahoo! mail helps us in the US", **options)).text

    await gateway.client.put_glossary("shop", {"yahoo! Mail": "", "US": "<USA>"}, **EN_DE)
    for _ in range(3):
        assert await translated(glossaries=["shop"]) == "Yahoo! mail HELPS US IN THE <USA>"
    assert await translated(glossaries=["shop"], target="fr") == "YAHOO! MAIL HELPS US IN THE US"
    assert (await translated(glossaries=["shop"], glossary_entries={"US": "x"})).endswith("THE x")
    await gateway.client.put_glossary("shop", {"yahoo! Mail": "Post", "US": "y"})
    assert await translated(glossaries=["shop"]) == "Post HELPS US IN THE y"
    await gateway.stop()
    gateway = await cluster.gateway(data_dir=tmp_path)
    assert [(g.name, g.entry_count) for g in await gateway.client.list_glossaries()] == [
        ("shop", 2)
    ]
    assert (await gateway.client.get_glossary("shop")).entries[1] == Entry("US", "y")
    await gateway.client.delete_glossary("shop")
    with pytest.raises(TranslationError, match="no glossary 'shop'"):
        await translated(glossaries=["shop"])
    with pytest.raises(TranslationError, match="choose another"):
        await gateway.client.put_glossary("../shop", {"a": "b"})


async def test_a_glossary_of_format_1_opens(tmp_path):
    (tmp_path / "glossaries").mkdir()
    stored = '{"name": "old", "entries": [{"source": "a", "target": "b", "whole_query": true}]}'
    (tmp_path / "glossaries/old.json").write_text(f'{{"format_version": 1, "glossary": {stored}}}')
    async with Cluster() as cluster:
        gateway = await cluster.gateway(data_dir=tmp_path)
        assert (await gateway.client.get_glossary("old")).entries == (Entry("a", "b", True),)


async def test_detection_and_pivots(gateway):
    texts = [
        "Where is the nearest station?",
        "Wo ist der nächste Bahnhof?",
        "Où est la gare la plus proche ?",
        "123",
    ]
    found = await gateway.client.detect_language(texts)
    assert [each.language for each in found] == ["en", "de", "fr", ""]
    english, german, french, number = await gateway.client.translate(texts, target="de", align=True)
    assert (english.text, english.detection.language, english.pivot) == (texts[0].upper(), "en", "")
    assert (german.text, german.engine, number.text) == (texts[1], "", "123")
    assert (french.pivot, french.model, french.engine) == ("en", "back+shout", "phrase")
    assert ("gare", "GARE") in linked_words(texts[2], french)
    assert (await gateway.translate(texts[1], source="en")).text == texts[1]
    assert (await gateway.translate("gift boot", source=None)).text == "GIFT BOOT"
    [stranded] = await gateway.client.translate(texts[1:2], target="fr")
    assert stranded.error.reason == "UNSUPPORTED_LANGUAGE_PAIR"


async def test_a_plain_query_has_no_operators(gateway):
    result = await gateway.client.translate_query(
        'owner:admin "or not', source="en", target=["de", "fr"]
    )
    [segment] = result.translations["de"]
    assert segment.best.text == 'owner:admin "OR NOT'
    assert [(term.text, *term.alternatives) for term in segment.terms][:2] == [
        ("owner:admin", ("owner:admin", 1)),
        ("or", ("OR", 1)),
    ]
    assert result.lucene("only") == '(("owner:admin" "\\"or" not))'
    assert '("owner:admin" "\\"OR" "NOT")^0.1625' in result.lucene("first")
    assert "body\\-fr:(" in result.lucene(fields={"fr": ["body-fr"]})
    should = result.elasticsearch(fields={"de": ["de"]})["bool"]["should"]
    assert should[1] == {
        "multi_match": {"query": segment.best.text, "boost": 0.65, "fields": ["de"]}
    }


async def test_lucene_syntax_survives(gateway):
    query = 'title:"red shoes"~2^3 AND -plastic big dog price:[1 TO 5] sho* cat~ sku:ab && !(a\\:b)'
    options = {"syntax": "lucene", "keyword_fields": ["sku"], "beam_size": 1}
    result = await gateway.client.translate_query(query, **EN_DE, **options)
    assert [each.best.text for each in result.translations["de"]] == [
        "RED SHOES",
        "PLASTIC",
        "BIG DOG",
        "a:b",
    ]
    assert result.lucene("only") == (
        'title:("red shoes"~2)^3 AND -((plastic)) ((big dog)) price:[1 TO 5] sho* cat~ sku:ab '
        'AND NOT ((("a:b")))'
    )
    assert result.elasticsearch() == {"query_string": {"query": result.lucene()}}


@pytest.mark.parametrize(
    "query", ["a AND", '"open', 'a"', "(a", "a:b:c", "a^", "--a", "(" * 900 + "a" + ")" * 900]
)
async def test_malformed_lucene_is_refused(gateway, query):
    with pytest.raises(TranslationError) as failure:
        await gateway.client.translate_query(query, **EN_DE, syntax="lucene")
    assert (failure.value.code, failure.value.reason) == (
        StatusCode.INVALID_ARGUMENT,
        "BAD_QUERY_SYNTAX",
    )


async def test_overrides_and_the_cap_on_clauses(gateway):
    async def segment(query, **options):
        return (await gateway.client.translate_query(query, **EN_DE, **options)).translations["de"][
            0
        ]

    entries = [Entry("Black Friday", "Angebote", whole_query=True)]
    assert (await segment("black  friday", glossary_entries=entries)).hypotheses == (
        ("Angebote", 1),
    )
    assert (
        await segment("black friday tv", glossary_entries=entries)
    ).best.text == "BLACK FRIDAY TV"
    assert [len((await segment("a b c", max_clauses=most)).terms) for most in (9, 7)] == [3, 1]
    with pytest.raises(TranslationError, match="max_clauses"):
        await segment("a b c", max_clauses=5)


async def test_a_repeated_request_is_counted_and_never_outlives_its_entry():
    async with Cluster() as cluster:
        engine = await cluster.worker()
        gateway = await cluster.gateway(cache_ttl_seconds=2)
        assert [(await gateway.translate("text")).cached for _ in range(4)] == [
            False,
            True,
            True,
            True,
        ]
        assert gateway.metric("cache_lookups_total", result="hit") == 3
        await gateway.client.purge_cache()
        assert not (await gateway.translate("text")).cached
        while (await gateway.translate("text")).cached:
            pass
        await eventually(lambda: len(engine.started) == 3)
