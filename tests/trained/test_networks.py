"""The engine's back ends against the torch network that was trained, and the parts of training."""

import itertools

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from dragoman.base.errors import SetupError
from dragoman.neural.backends.devices import Device
from dragoman.neural.loading.checkpoint import Checkpoint
from dragoman.neural.loading.families import load_family
from dragoman.neural.model.ops import Capacity, Inputs, Row
from dragoman.neural.model.transformer import Transformer
from dragoman.neural.trained.description import START, Description, Shape
from dragoman.neural.trained.network import Network
from dragoman.phrase.arrays import offsets_of, ragged
from dragoman.training.neural.batches import Batcher, Group
from dragoman.training.neural.examples import Examples
from dragoman.training.neural.learner import Learner
from dragoman.training.neural.model_folder import write_network
from dragoman.training.neural.objective import Objective
from dragoman.training.neural.sections import monolingual_sections
from dragoman.training.neural.settings import Budget, Recipe
from dragoman.training.neural.topics import Topics
from dragoman.training.neural.vocabulary import learn_vocabulary
from dragoman.worker.settings import DeviceSettings

SHAPES = {
    "lstm": {},
    "gru": {"architecture": "gru"},
    "one-way": {"bidirectional": False, "feed_forward": 32},
    "transformer": {"architecture": "transformer", "feed_forward": 64, "encoder_layers": 2},
}
CARD = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def seeded(kind, topics=()):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    shape = Shape(width=48, embedding=20, heads=2, **SHAPES[kind])
    description = Description(source="en", target="fr", topics=topics, vocabulary=300, shape=shape)
    network = Network(description)
    for weight in network.parameters():
        weight.data += 0.08 * torch.randn_like(weight)
    return description, network.requires_grad_(False)


@pytest.mark.parametrize("kind", SHAPES)
@pytest.mark.parametrize(
    ("device", "precision", "tolerance"),
    [
        ("cpu", "float32", 1e-4),
        ("cpu", "int8", 0.1),
        pytest.param("cuda", "float32", 1e-2, marks=CARD),
    ],
)
def test_the_engine_computes_what_was_trained(tmp_path, kind, device, precision, tolerance):
    """Two sentences are encoded together, and each pass takes two target tokens of both."""
    description, network = seeded(kind, topics=("a", "b"))
    vocabulary = learn_vocabulary(["a few words"], 300, tmp_path, 1)
    write_network(tmp_path / "model", description, vocabulary, network.state_dict())
    checkpoint = Checkpoint(tmp_path / "model")
    settings = DeviceSettings(device=device, precision=precision, threads=2)
    architecture = load_family(checkpoint).architecture
    ops, _ = Device(settings).open(architecture, checkpoint.digest)
    model = Transformer(architecture, ops, Capacity(), 400)
    tokens, sections = torch.randint(4, 300, (2, 2, 24)), torch.randn(2, 48)
    sizes, tokens[1, :, 0] = (24, 5), START
    tokens[0, 1, 5:] = 0
    states = network.decode(tokens[1], network.encode(tokens[0]), sections)
    expected = network.logits(states).numpy()

    keys = list(range(399, -1, -1))  # sources from 0 and 100, targets from 200 and 300
    for n, vector in enumerate(network.context(sections).numpy()):
        model.set_context(keys[100 * n], vector)
    rows = [
        Row(tokens[0, n, i].item(), i, keys[100 * n + i], 100 * n, sizes[n])
        for n in range(2)
        for i in range(sizes[n])
    ]
    model.encode(Inputs(rows, keys))
    for first in range(0, 24, 2):
        places = list(itertools.product(range(2), (first, first + 1)))
        rows = [
            Row(tokens[1, n, i].item(), i, keys[own + i], own, i + 1, 100 * n, sizes[n])
            for n, i in places
            for own in [200 + 100 * n]
        ]
        for place, best, scores, _ in zip(
            places, *model.decode(Inputs(rows, keys, 4)), strict=True
        ):
            wanted = expected[place][best]
            assert wanted[0] > expected[place].max() - 2 * tolerance
            assert np.subtract(scores, scores[0]) == pytest.approx(
                wanted - wanted[0], abs=2 * tolerance
            )
    ops.close()


def examples(lengths, sizes):
    source, target = (ragged([5 + n % 7] * row[i] for n, row in enumerate(lengths)) for i in (0, 1))
    starts = offsets_of(np.array(sizes))
    return Examples(source, target, starts, np.arange(len(sizes), dtype=np.int32) % 3 - 1)


@given(
    st.lists(st.lists(st.tuples(st.integers(1, 40), st.integers(1, 40)), min_size=1), min_size=1),
    st.integers(16, 600),
    st.booleans(),
)
def test_a_pass_takes_every_row_once(sections, tokens, whole):
    rows = list(itertools.chain(*sections))
    made = examples(rows, list(map(len, sections)))
    steps = Batcher(made, tokens, 100, whole).steps(1, 2)
    taken = [np.concatenate(group.parts) for step in steps for group in step]
    assert sorted(np.concatenate(taken)) == list(range(len(rows)))
    if not whole:
        assert all(sum(max(rows[row]) for row in each[:-1]) < tokens for each in taken)


@pytest.mark.parametrize("kind", SHAPES)
def test_a_loss_does_not_depend_on_padding_or_grouping(kind):
    made = examples([(3, 4), (9, 2), (5, 0), (2, 7), (6, 0), (4, 4)], [2, 3, 1])
    objective = Objective(seeded(kind, topics=("a", "b"))[1], made)
    together = objective(Group([np.array([4, 2]), np.array([3, 0, 5, 1])], np.arange(3)))
    alone = [
        objective(Group([np.array([row]) for row in range(*made.starts[n : n + 2])], np.array([n])))
        for n in range(3)
    ]
    assert together.loss.item() == pytest.approx(sum(each.loss.item() for each in alone), rel=1e-5)
    assert together.weight == 17 + 2 * 8


@pytest.mark.parametrize(("tokens_a_weight", "plain_passes"), [(0.1, 1), (1.5, 1), (3.5, 3)])
def test_dropout_waits_longer_on_a_larger_corpus(tokens_a_weight, plain_passes):
    description, network = seeded("lstm")
    rows = int(tokens_a_weight * sum(each.numel() for each in network.parameters()) / 20)
    made, budget = examples([(20, 20)] * rows, [1] * rows), Budget(threads=1, device="cpu")
    learner, rates = Learner(description, made, Recipe(), budget), []
    learner.network.encoder.register_forward_pre_hook(lambda _, given: rates.append(given[-1]))
    for epoch in range(5):
        learner.learn([Group([np.arange(2)])], epoch, 0, epoch)
    assert rates == [0] * plain_passes + [0.2] * (5 - plain_passes)


def test_a_sampled_softmax_estimates_the_full_one():
    objective = Objective(seeded("lstm")[1], examples([(4, 6)] * 5, [1] * 5))
    group = Group([np.arange(5)])
    full, objective.chances = objective(group).loss.item(), torch.linspace(0.2, 0.6, 300)
    assert np.mean([objective(group).loss.item() for _ in range(30)]) == pytest.approx(
        full, rel=0.01
    )


def test_a_vocabulary_changes_no_character(tmp_path):
    from sentencepiece import SentencePieceProcessor

    pieces = SentencePieceProcessor(str(learn_vocabulary(["ten square metres"], 300, tmp_path, 1)))
    assert pieces.decode(pieces.encode("10\u00a0m²，™ 🙂 e\u0301")) == "10 m²，™ 🙂 é"
    with pytest.raises(SetupError, match="raise --vocabulary"):
        learn_vocabulary([chr(0x4E00 + n) for n in range(200)], 300, tmp_path, 1)


@pytest.mark.parametrize(
    ("heading", "topic"),
    [
        ("Introduction", "overview"),
        ("EARLY LIFE and education", "early years"),
        ("Life|Early career", "career"),
        ("Personal life|Heather", "family and personal life"),
        ("Career|Illness and death", "later years and death"),
        ("Networks", "career"),
    ],
)
def test_biography_topics(heading, topic):
    topics = Topics.read("biography")
    assert (topics.of(heading), len({name for _, name in topics.rules})) == (topic, 9)


def test_topics_from_a_spreadsheet(tmp_path):
    (path := tmp_path / "topics.csv").write_text(
        "\ufeffHeading;Topic\r\n\r\nSide effects;Risks\r\n"
    )
    topics = Topics.read(str(path))
    assert (topics.of("Common side-effects"), topics.of("Dose")) == ("risks", None)
    path.write_text("topic,heading\nplaces,cafe\u0301\n")
    assert Topics.read(str(path)).of("Le CAFÉ") == "places"
    path.write_text("Dose;use\nStorage;\n")
    with pytest.raises(SetupError, match="line 2"):
        Topics.read(str(path))


def test_sections_outlast_a_header_blank_rows_and_changes_of_case(tmp_path):
    rows = (
        "Title\tHeading\tText",
        "Ada\tLife\tOne.",
        "\t\t",
        "ADA \tlife\tTwo.",
        "Bob\tLife\tThree.",
    )
    (path := tmp_path / "sections.tsv").write_text("\n".join(rows))
    found = monolingual_sections(path, "en", None, None, Topics())
    assert [(len(each.pairs), each.topic) for each in found] == [(2, "life"), (1, "life")]
