import pytest

from dragoman.gateway.errors import RefusalError
from dragoman.gateway.routing.plan import Planner
from dragoman.v1 import translation_pb2 as api
from support.routing import announced, routing

PACK = announced("pack", engine="PHRASE")
PLAIN = announced("plain", capabilities=api.Capabilities())


def plan(models, source="en", target="de", **options):
    planner = Planner(routing(*models)[1])
    return planner.plan("shop", source, target, api.Options(**options), api.PRIORITY_INTERACTIVE)


@pytest.mark.parametrize(
    ("default", "options", "beam_size"),
    [
        (4, {}, 4),
        (1, {}, 1),
        (1, {"n_best": 3}, 3),
        (4, {"beam_size": 2}, 2),
        (0, {"beam_size": 2}, 0),
    ],
)
def test_the_beam_is_the_models_own_unless_the_request_needs_another(default, options, beam_size):
    capabilities = api.Capabilities(default_beam_size=default, n_best=True)
    assert plan([announced("m", capabilities=capabilities)], **options).spec.beam_size == beam_size


def test_only_interactive_work_falls_back_unless_the_engine_is_auto():
    models = announced("net"), PACK
    assert plan(models).fallback.spec.route.model == "pack"
    assert plan(models, priority="PRIORITY_BULK").fallback is None
    assert plan(models, priority="PRIORITY_BULK", engine="ENGINE_AUTO").fallback
    assert plan(models, engine="ENGINE_NEURAL").fallback is None
    assert plan(models, engine="ENGINE_PHRASE").spec.route.model == "pack"


def test_only_the_last_leg_of_a_pivot_gives_several_hypotheses():
    found = plan([announced("in", "fr", "en"), announced("out")], "fr", n_best=3, no_store=True)
    facts = [(leg.spec.route.model, leg.spec.n_best, leg.store) for leg in found.legs]
    assert facts == [("in", 1, False), ("out", 3, False)]


def test_the_same_language_needs_no_plan_but_another_script_does():
    assert plan([PACK], "de-AT", "de") is None
    with pytest.raises(RefusalError, match="does not translate"):
        plan([PACK], "sr-Latn", "sr-Cyrl")


def test_what_a_model_cannot_do_is_refused_by_name():
    with pytest.raises(RefusalError, match="plain cannot give more than one"):
        plan([PLAIN], n_best=2)
    with pytest.raises(RefusalError, match="plain cannot align"):
        plan([PLAIN]).aligned()


@pytest.mark.parametrize(
    "options", [{"beam_size": 17}, {"n_best": 3, "beam_size": 2}, {"engine": 9}, {"format": 9}]
)
def test_bad_options_are_refused(options):
    with pytest.raises(RefusalError) as caught:
        plan([PACK], **options)
    assert caught.value.reason == "BAD_OPTION"
