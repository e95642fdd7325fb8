from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dragoman.sentence.n_best import join_n_best
from dragoman.sentence.splitting import split_to_fit
from dragoman.v1.translation_pb2 import Hypothesis

scores = st.lists(st.integers(-50, 0), min_size=1, max_size=4).map(lambda s: sorted(s)[::-1])


@given(st.lists(scores, min_size=1, max_size=4), st.integers(1, 6))
def test_joined_n_best_equals_trying_every_combination(all_scores, count):
    parts = [[Hypothesis(text=str(i), score=s) for i, s in enumerate(each)] for each in all_scores]
    everything = {
        "<" + " ".join(h.text for h in chosen) + ">": sum(h.score for h in chosen) / len(parts)
        for chosen in product(*parts)
    }
    joined = join_n_best(parts, ["<", *" " * (len(parts) - 1), ">"], [0] * len(parts), count)
    assert [h.score for h in joined] == pytest.approx(sorted(everything.values())[::-1][:count])
    assert [h.score for h in joined] == pytest.approx([everything[h.text] for h in joined])
    assert len({h.text for h in joined}) == len(joined)


@given(st.text(" ,.;ab東。\u00a0", max_size=300).map(str.strip), st.integers(1, 40))
def test_splitting_loses_only_white_space(text, limit):
    parts = split_to_fit(text, lambda part: len(part) <= limit)
    assert all(len(part) <= limit and part == part.strip() for part in parts)
    assert "".join("".join(parts).split()) == "".join(text.split())


def test_a_clause_break_beats_a_nearer_space():
    text = "when the rain stops, we will all walk down to the river"
    assert split_to_fit(text, lambda part: len(part) < 40)[0] == "when the rain stops,"
