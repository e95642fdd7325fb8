import asyncio
import random

import pytest
import sacrebleu

from dragoman.base.errors import SetupError
from dragoman.client import Correction, TranslationError
from dragoman.gateway.drift.reference_sets import read_reference_sets
from dragoman.gateway.settings import GatewaySettings
from dragoman.quality.drift import paired_difference
from dragoman.quality.scores import metrics, segment_statistics
from dragoman.v1 import translation_pb2 as api
from support.cluster import EN_DE, eventually
from support.toy_references import slipping, toy_references, write_reference_set

SENTENCES, REFERENCES = toy_references(150)


def bleu(rewrite, sentences=SENTENCES, references=REFERENCES):
    return sacrebleu.corpus_bleu(list(map(rewrite, sentences)), [references]).score


@pytest.fixture
def settings(tmp_path):
    given = write_reference_set(tmp_path, SENTENCES, REFERENCES)
    return {"reference_sets": [given], "canary_seconds": 3600, "data_dir": tmp_path}


async def canaries(gateway):
    return (await gateway.client.call("ListCanaries", api.ListCanariesRequest())).canaries


async def test_a_worse_model_drifts_from_the_baseline_until_it_is_accepted(cluster, settings):
    good, gateway = await cluster.worker(), await cluster.gateway(**settings)
    await eventually(lambda: gateway.metric("canary_bleu"))
    assert gateway.metric("canary_bleu", engine="neural") == pytest.approx(bleu(str.upper))
    assert gateway.metric("canary_bleu_difference") == 0
    assert gateway.metric("texts_total") == gateway.metric("cache_lookups_total") == 0
    assert not (await gateway.translate(SENTENCES[0])).cached

    await good.stop()
    await gateway.stop()  # so that only the stored baseline knows the good model
    await cluster.worker(version="2", rewrite=slipping(0.1))
    gateway = await cluster.gateway(**settings)
    await eventually(lambda: gateway.metric("canary_bleu_difference"))
    [canary] = await canaries(gateway)
    assert canary.difference == pytest.approx(bleu(slipping(0.1)) - bleu(str.upper))
    assert canary.difference_low < canary.difference < canary.difference_high < 0
    assert (canary.baseline.model_version, canary.latest.model_version) == ("1", "2")
    assert all(each.latest == slipping(0.1)(each.source) for each in canary.regressions)
    assert len(canary.regressions) == 10

    with pytest.raises(TranslationError, match="has such a canary"):
        await gateway.client.call("AcceptBaseline", api.AcceptBaselineRequest(reference_set="x"))
    await gateway.client.call("AcceptBaseline", api.AcceptBaselineRequest())
    assert gateway.metric("canary_bleu_difference") == 0
    assert gateway.metric("canary_baseline_bleu") == pytest.approx(bleu(slipping(0.1)))


async def test_each_engine_runs_once_per_cluster_and_every_gateway_exports_it(
    redis_cluster, settings
):
    engines = [await redis_cluster.worker(name=n, engine=n.upper()) for n in ("neural", "phrase")]
    gateways = await asyncio.gather(*(redis_cluster.gateway(**settings) for _ in range(3)))
    await eventually(lambda: all(g.metric("canary_bleu") > 1.5 * bleu(str.upper) for g in gateways))
    await asyncio.sleep(1.2)
    assert [sorted(each.started) for each in engines] == [sorted(SENTENCES)] * 2


async def test_it_runs_on_schedule_and_one_that_never_ran_is_stale(redis_cluster, settings):
    engine = await redis_cluster.worker()
    stuck = settings["reference_sets"][0] | {"name": "stuck", "path": settings["data_dir"] / "s"}
    stuck["path"].write_text("raise now\tNOW\n")
    settings |= {"reference_sets": [stuck, *settings["reference_sets"]], "canary_seconds": 0.1}
    gateway = await redis_cluster.gateway(**settings)
    await eventually(lambda: len(engine.finished) >= 2 * len(SENTENCES))
    assert gateway.metric("canary_period_seconds", reference_set="stuck") == 0.1
    assert gateway.metric("canary_last_success_timestamp_seconds", reference_set="stuck") == 0
    assert gateway.metric("canary_last_success_timestamp_seconds", reference_set="toy") > 1e9


def test_the_interval_covers_the_true_difference():
    """Sets of 100 are drawn from 3,000 sentences, whose own difference is the truth."""
    (sentences, references), metric = toy_references(3000), metrics()[0]
    rows = [
        [
            segment_statistics(metric, [f(s)], r)[0]
            for s, r in zip(sentences, references, strict=True)
        ]
        for f in (slipping(0.05), str.upper)
    ]
    truth, draws = paired_difference(*rows).value, random.Random(0)
    assert truth == pytest.approx(
        bleu(slipping(0.05), sentences, references) - bleu(str.upper, sentences, references)
    )
    samples = [draws.sample(range(3000), 100) for _ in range(20)]
    found = [paired_difference(*([side[i] for i in each] for side in rows)) for each in samples]
    assert sum(each.low < truth < each.high for each in found) >= 17
    assert all(each.high - each.low < abs(truth) * 2 for each in found)


async def test_feedback_counts_all_or_nothing(cluster):
    await cluster.worker()
    gateway = await cluster.gateway()
    given = [Correction(s, r) for s, r in zip(SENTENCES, REFERENCES, strict=True)]
    given[::2] = [Correction("", each.corrected, each.source.upper()) for each in given[::2]]
    score = await gateway.client.submit_feedback(given, source="en-GB", target="DE")
    assert score == pytest.approx(bleu(str.upper))
    for bad, options in [
        ([given[0], Correction("a", " ")], EN_DE),
        ([Correction("a", "b" * 20_001)], EN_DE),
        ([], EN_DE),
        (given, {"source": "en", "target": "fi"}),
        (given, {"source": "en", "target": "en"}),
    ]:
        with pytest.raises(TranslationError) as raised:
            await gateway.client.submit_feedback(bad, **options)
        assert raised.value.code.name == "INVALID_ARGUMENT"
    expected = sacrebleu.corpus_bleu([each.upper() for each in SENTENCES], [REFERENCES])
    found = [gateway.metric("feedback_matches_total", order=n, **EN_DE) for n in "1234"]
    assert found == expected.counts
    assert gateway.metric("feedback_words_total", side="reference") == expected.ref_len
    assert gateway.metric("agreement_segments_total") == gateway.metric("texts_total") == 0


@pytest.mark.parametrize("candidate", ["", "a-candidate"])
async def test_agreement_is_sampled_with_the_other_engine_or_a_candidate(cluster, candidate):
    await cluster.worker()
    engine = "NEURAL" if candidate else "PHRASE"
    other = await cluster.worker(name=candidate or "pack", engine=engine, rewrite=slipping(0.2))
    gateway = await cluster.gateway(agreement_sample=1, candidate_model=candidate)
    await gateway.translate("a private text", no_store=True)
    for count, sentence in enumerate(SENTENCES[:10], 1):
        assert (await gateway.translate(sentence)).model == "shout"
        await eventually(lambda count=count: gateway.metric("agreement_segments_total") == count)
    assert other.started == SENTENCES[:10]
    texts = list(map(slipping(0.2), SENTENCES[:10]))
    expected = sacrebleu.corpus_bleu(texts, [[each.upper() for each in SENTENCES[:10]]])
    labels = {"model": other.model.name, "reference_model": "shout", "order": "2"}
    assert gateway.metric("agreement_matches_total", **labels) == expected.counts[1]


def read(path, **more):
    given = {"name": "mine", "source": "en", "target": "de", "path": path, **more}
    return read_reference_sets(GatewaySettings(reference_sets=[given]))[0]


@pytest.mark.parametrize(
    "content",
    [
        '"Yes," she said.\t„Ja“, sagte sie.\nGood day.\tGuten Tag.\n',
        '\ufeffde;EN\r\n„Ja“, sagte sie.;"""Yes,"" she said."\r\n;\r\nGuten Tag.;Good day.',
        'n,Source,Reference\n1,"""Yes,"" she said.","„Ja“, sagte sie."\n\n2,Good day.,Guten Tag.',
    ],
)
def test_a_reference_set_is_the_same_however_it_is_saved(tmp_path, content):
    (tmp_path / "table").write_bytes(content.encode())
    (tmp_path / "en").write_bytes(b'"Yes," she said.\r\n\r\nGood day. \r\n')
    (tmp_path / "de").write_text("„Ja“, sagte sie.\n\nGuten Tag.")
    found = read(tmp_path / "table")
    assert found == read(tmp_path / "en", references=tmp_path / "de")
    assert found.references == ("„Ja“, sagte sie.", "Guten Tag.")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "0 sentences"),
        ("a\tb\nc\t\n", "line 2"),
        ("a\tb\tc\n", "more than two columns"),
        ("Das Haus ist sehr schön.\tThe house is very nice.", "swap"),
    ],
)
def test_a_bad_reference_set_names_its_fault(tmp_path, content, cause):
    (tmp_path / "table").write_text(content)
    with pytest.raises(SetupError, match=cause):
        read(tmp_path / "table")


def test_the_built_in_sets_cover_the_default_pairs():
    sets = read_reference_sets(GatewaySettings())
    assert [(each.name, each.target, len(each.references)) for each in sets] == [
        ("model-written", target, 48) for target in ("de", "fr", "ro")
    ]
