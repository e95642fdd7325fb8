"""The int8 kernels against plain arithmetic, and whole models against float32."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from dragoman.neural.backends.cpu import gemm
from dragoman.neural.backends.torch_ops import _ACTIVATIONS
from dragoman.neural.model.layers import Activation, Linear, Matrix
from dragoman.neural.model.ops import Inputs, Row
from dragoman.sentence.links import spans_of
from support.engines import neural_engine, outputs, translations
from support.log_probabilities import error_against_float32, int8_ops
from support.tiny_checkpoints import KINDS, sentences

PROBE = Path(__file__).parent / "kernel_probe.py"
needs_x86 = pytest.mark.skipif(
    "avx2" not in gemm.supported_kernels(), reason="this CPU has no AVX2"
)


def probe(*arguments, **variables):
    command = [sys.executable, PROBE, *arguments]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("kernel", gemm.KERNELS)
def test_products_are_exact(kernel):
    if kernel not in gemm.supported_kernels():
        pytest.skip(f"this CPU cannot run {kernel}")
    assert probe("products", kernel) == "exact\n"


def test_vnni_products_are_exact_with_its_one_instruction_spelled_out(tmp_path):
    assert probe("emulated-vnni", DRAGOMAN_CACHE_DIR=str(tmp_path)) == "exact\n"


@needs_x86
def test_vnni_kernel_compiles_to_vpdpbusd(tmp_path):
    features = "+avx2,+fma,+f16c,+avx512f,+avx512bw,+avx512vl,+avx512dq,+avx512vnni"
    assembly = probe("vnni-assembly", NUMBA_CPU_NAME="cascadelake", NUMBA_CPU_FEATURES=features)
    lines = [line for line in assembly.splitlines() if line.strip().startswith("vpdpbusd")]
    assert len(lines) >= 8 * 4 * sum(range(1, 7))  # steps, panels, and each count of rows
    assert all("%zmm" in line and "%rsp" not in line for line in lines)


def test_a_cpu_with_no_extensions_translates(t5_small):
    said = probe("translate", str(t5_small), NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="")
    assert said == "library Das Haus ist klein.\n"


@pytest.mark.parametrize("activation", Activation, ids=lambda each: each.name)
def test_activations(activation):
    inputs = np.linspace(-100, 100, 4096, dtype=np.float32) ** 3 / 10_000
    zeros = Matrix("zeros", lambda: np.zeros((len(inputs), 8), np.float32))
    ops, results = int8_ops(1), []
    layer = Linear(zeros, bias=inputs, activation=activation)
    run = ops.capture(lambda: results.append(ops.linear(ops._floats(8), layer)), 1, 1)
    run(Inputs([Row(0, 0, 0, 0, 0)], []))
    expected = _ACTIVATIONS[activation](torch.from_numpy(inputs))
    np.testing.assert_allclose(results[0].array[0], expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("kind", KINDS)
def test_every_family_stays_close_to_float32(tiny, kind):
    assert error_against_float32(tiny(kind)) < 0.1


@pytest.mark.parametrize("beam", [1, 4])
def test_a_sentence_is_the_same_alone_and_among_63_others(t5_small, beam):
    texts = sentences(64, seed=beam, longest=12)
    with neural_engine(t5_small, threads=2) as engine:
        together = outputs(engine, texts, beam=beam, n_best=beam)
    with neural_engine(t5_small, threads=1) as engine:
        assert [outputs(engine, [text], beam=beam, n_best=beam)[0] for text in texts] == together


def test_alignments_agree_with_float32(t5_small):
    found = []
    for precision in "int8", "float32":
        with neural_engine(t5_small, precision=precision) as engine:
            [output] = outputs(engine, ["The red house is small."], target="fr", task="TASK_ALIGN")
        text, pairs = output.hypotheses[0].text, spans_of(output.hypotheses[0])
        found.append({("The red house is small."[a:b], text[c:d]) for (a, b), (c, d) in pairs})
    assert found[0] == found[1] >= {("red", "rouge"), ("house", "maison"), ("small", "petite")}


def test_all_kernels_and_thread_counts_agree_to_the_bit(tiny):
    results = []
    for threads, kernel in enumerate([*gemm.supported_kernels(), None, None], 1):
        with neural_engine(tiny("marian"), kernel=kernel, threads=threads) as engine:
            results.append(outputs(engine, sentences(40), beam=3, n_best=3))
    assert all(result == results[0] for result in results)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_bfloat16_translates(t5_small, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    with neural_engine(t5_small, device=device, precision="bfloat16") as engine:
        assert translations(engine, ["The house is small."], beam=2) == ["Das Haus ist klein."]
