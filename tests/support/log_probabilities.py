"""What a back end predicts along fixed outputs, to set beside float32's."""

import numpy as np

from dragoman.neural.backends.devices import Device
from dragoman.neural.loading.families import load_family, open_checkpoint
from dragoman.neural.model.ops import Capacity, Inputs, Row
from dragoman.neural.model.transformer import Transformer
from dragoman.worker.settings import DeviceSettings


def int8_ops(threads, kernel=None):
    """For matrices that belong to no model, and so are packed as they are met."""
    from dragoman.neural.backends.cpu.ops import CpuOps
    from dragoman.neural.backends.cpu.scratch import Scratch

    return CpuOps(lambda prepare, matrix: prepare(matrix.read()), Scratch(threads), kernel)


def log_probabilities(architecture, ops, length=37, wanted=32):
    """[tokens, vocabulary], with NaN for all but the likeliest. Steps take one to three rows."""
    tokens = np.random.default_rng(0).integers(3, 50, length).tolist()
    model = Transformer(architecture, ops, Capacity(64, 4, 256), slots=256)
    model.encode(Inputs([Row(t, i, i, 0, length) for i, t in enumerate(tokens)], range(length)))
    table = np.full((length, architecture.target_vocabulary_size), np.nan)
    rows = [Row(t, i, length + i, length, i + 1, 0, length) for i, t in enumerate(tokens)]
    while rows:
        count = 1 + len(rows) % 3
        step, rows = rows[:count], rows[count:]
        found = model.decode(Inputs(step, range(2 * length), wanted))
        for row, best, scores, _ in zip(step, *found, strict=True):
            table[row.position, best] = scores
    ops.close()
    return table


def error_against_float32(folder, device="cpu", precision="int8", ops=None, **options):
    """The mean error, as a share of the spread."""
    checkpoint = open_checkpoint(folder)
    architecture = load_family(checkpoint).architecture
    settings = [("cpu", "float32"), (device, precision)]
    exact, tried = (
        Device(DeviceSettings(device=d, precision=p, threads=2)).open(
            architecture, checkpoint.digest
        )[0]
        for d, p in settings
    )
    wanted = architecture.target_vocabulary_size
    exact = log_probabilities(architecture, exact, **options | {"wanted": wanted})
    found = log_probabilities(architecture, ops or tried, **options)
    assert (np.nanmax(exact, 1) - np.nanmax(found, 1)).mean() < exact.std()
    return float(np.nanmean(np.abs(found - exact)) / exact.std())
