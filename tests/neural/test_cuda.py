"""The CUDA back end: on a card if there is one, and as far as it can be without."""

import importlib.util
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from dragoman.base.errors import SetupError
from dragoman.neural.backends.devices import Device
from dragoman.neural.backends.torch_ops import TorchOps
from dragoman.neural.model.ops import Capacity, OutOfMemoryError
from support.engines import neural_engine, outputs
from support.log_probabilities import error_against_float32
from support.tiny_checkpoints import KINDS, sentences

needs_triton = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="no Triton")


def probe(*arguments, **variables):
    command = [sys.executable, Path(__file__).with_name("triton_probe.py"), *arguments]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return list(map(float, done.stdout.split()))


@needs_triton
def test_the_kernels_and_padded_passes_match_float32_when_interpreted(tiny):
    errors = probe("interpret", tiny("t5"), tiny("marian"), TRITON_INTERPRET="1")
    assert errors == pytest.approx([0, 0], abs=1e-4)


@needs_triton
def test_the_kernel_reports_the_focus_when_interpreted(tiny):
    assert probe("interpret_focus", tiny("t5"), TRITON_INTERPRET="1") == pytest.approx(
        [0], abs=1e-4
    )


@needs_triton
def test_the_kernels_compile_for_a_card(tmp_path):
    sizes = probe("compile_for_hopper", TRITON_CACHE_DIR=str(tmp_path))
    assert [size > 1000 for size in sizes] == [True] * 3


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize(("precision", "limit"), [("float32", 0.001), ("bfloat16", 0.1)])
@pytest.mark.parametrize("kind", KINDS)
def test_on_a_card(tiny, kind, precision, limit):
    assert error_against_float32(tiny(kind), "cuda", precision) < limit


def test_running_out_of_memory_shrinks_the_batch_and_loses_nothing(tiny):
    texts, draws, failures = sentences(60), random.Random(0), []

    def failing(run, most_rows):
        def tight(inputs, *more):
            sentences = len({row[5 if row[6] else 3] for row in inputs.rows})
            if sentences > 1 and (len(inputs.rows) > most_rows or draws.random() < 0.02):
                failures.append(run)
                raise OutOfMemoryError
            return run(inputs, *more)

        return tight

    with neural_engine(tiny("marian")) as engine:
        expected, model = outputs(engine, texts, beam=2), engine._transformer
        model.encode, model.decode = failing(model.encode, 150), failing(model.decode, 12)
        assert outputs(engine, texts, beam=2) == expected
        assert len(set(failures)) == 2
        assert sorted(engine._slots._returned) == list(range(engine._slots._touched))


def test_a_small_card_gets_a_small_batch_or_a_clear_error(tiny, monkeypatch):
    class Cramped(TorchOps):
        def new_cache(self, slots, heads):
            if slots > 30_000:
                raise OutOfMemoryError
            return super().new_cache(slots, heads)

    capacities = [Capacity(slots=16_384), Capacity(slots=8192)]
    monkeypatch.setattr(Device, "open", lambda *_: (Cramped("cpu", "float32", 1), capacities))
    with neural_engine(tiny("marian"), precision="float32") as engine:
        assert engine._capacity == capacities.pop()
    with pytest.raises(SetupError, match="does not fit"):
        neural_engine(tiny("marian"), precision="float32")
