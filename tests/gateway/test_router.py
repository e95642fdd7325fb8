import random
from unittest import mock

import pytest
from langcodes.data_dicts import LANGUAGE_ALPHA3

from dragoman.base.languages import same_language
from dragoman.gateway.errors import RefusalError
from dragoman.gateway.routing.live_models import pairs_of
from dragoman.v1 import translation_pb2 as api
from support.routing import announced, routing


def path(router, source, target, name=""):
    return [routes[0].model for routes in router.legs(source, target, name)]


def refusal(router, *request):
    with pytest.raises(RefusalError) as caught:
        path(router, *request)
    return caught.value


def test_a_specialist_comes_before_a_generalist_unless_a_name_is_given():
    _, router = routing(announced("all", "en de fr", "en de fr"), announced("one"))
    assert path(router, "en", "de") == ["one"]
    assert path(router, "en", "fr") == ["all"]
    assert path(router, "en", "de", "all") == ["all"]
    assert refusal(router, "en", "de", "other").reason == "UNKNOWN_MODEL"


def test_a_fallback_model_comes_after_any_other():
    _, router = routing(announced("a", engine="PHRASE"), announced("b", "en", "de fr"))
    assert [route.model for route in router.routes("en", "de", "")] == ["b", "a"]


def test_a_route_has_the_models_own_codes_and_never_another_script():
    _, router = routing(announced("m", "en", "pt pt-PT zh zh-Hant sr"))
    asked = {"pt-BR": "pt", "pt-AO": "pt-PT", "zh-TW": "zh-Hant", "zh-CN": "zh", "sr-Cyrl": "sr"}
    assert {code: router.routes("EN_us", code, "")[0].target for code in asked} == asked
    assert refusal(router, "en", "sr-Latn").reason == "UNSUPPORTED_LANGUAGE_PAIR"


def test_a_pivot_is_english_if_it_can_be():
    by_german = announced("fr-de", "fr", "de"), announced("de-it", "de", "it")
    _, router = routing(*by_german)
    assert path(router, "fr", "it") == ["fr-de", "de-it"]
    _, router = routing(*by_german, announced("fr-en", "fr", "en"), announced("en-it", "en", "it"))
    assert path(router, "fr", "it") == ["fr-en", "en-it"]
    assert router.reachable()["fr"] == ["de", "en", "it"]


def test_a_model_without_workers_keeps_its_pair_only_if_no_other_has_any():
    models, router = routing(announced("a"), announced("b"))
    models.update([announced("b")])
    assert path(router, "en", "de") == ["b"]
    models.update([])
    [route] = router.routes("en", "de", "")
    assert (route.model, router.is_live(route)) == ("b", False)
    assert refusal(router, "en", "fr").reason == "NO_WORKERS"


def test_the_candidate_gets_only_requests_that_name_it():
    _, router = routing(announced("a", targets="de fr"), announced("new"), candidate="new")
    assert (path(router, "en", "de"), path(router, "en", "de", "new")) == (["a"], ["new"])


def test_two_models_keep_a_pair_through_english_from_a_newcomer_of_their_kind():
    legs = announced("fr-en", "fr", "en"), announced("en-de")
    late = {"sources": "fr", "serving_since_seconds": 1}
    assert path(routing(*legs, announced("new", **late))[1], "fr", "de") == ["fr-en", "en-de"]
    assert path(routing(*legs, announced("new", "fr"))[1], "fr", "de") == ["new"]
    assert path(routing(*legs, announced("new", engine="PHRASE", **late))[1], "fr", "de") == ["new"]


@pytest.mark.parametrize("seed", range(20))
def test_the_listing_says_of_each_pair_what_a_request_would_get(seed):
    rng, codes = random.Random(seed), ["en", "de", "fr", "it", "ja", "ko", "pt", "pt-PT", "nl"]

    def some():
        return " ".join(rng.sample(codes, rng.choice([1, 2, 9])))

    _, router = routing(
        *(
            announced(str(n), some(), some(), serving_since_seconds=rng.randrange(3))
            for n in range(5)
        )
    )
    for model in router.listing():
        answers = api.Model(directions=model.answered_directions)
        for pair in pairs_of(model):
            if not same_language(*pair):
                assert (pair in pairs_of(answers)) == (path(router, *pair) == [model.name])


def test_hundreds_of_languages_are_routed_without_listing_their_pairs(monkeypatch):
    codes = sorted(LANGUAGE_ALPHA3)[:200]
    _, router = routing(announced("many", " ".join(codes), " ".join(codes)))
    monkeypatch.setattr(router, "_leg", looked_up := mock.Mock(wraps=router._leg))
    assert "more that ListModels gives" in str(refusal(router, "haw", "de"))
    assert len(router.reachable()["de"]) == len(codes) - 1
    assert len(pairs_of(api.Model(directions=router.listing()[0].answered_directions))) > 150**2
    assert looked_up.call_count < len(codes) * 10
