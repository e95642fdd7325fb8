"""Models in Marian's format with seeded weights, and a plain reference for their forward pass."""

import struct

import numpy as np
import sentencepiece
import yaml

# Width, encoder layers, decoder layers, feed-forward width and heads.
SHAPES = {
    "toy": (32, 2, 2, 48, 2),
    "tiny": (256, 6, 2, 1536, 8),
    "base-memory": (384, 6, 4, 1536, 8),
    "base": (512, 6, 2, 2048, 8),
}
_FLOAT32, _INTGEMM8, _BYTES = 0x404, 0x4101, 0x101


def write_vocabulary(path, words, byte_fallback=False):
    """Gives its size."""
    with path.open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(words.split() * 20),
            model_writer=file,
            vocab_size=320 if byte_fallback else 60,
            hard_vocab_limit=False,
            byte_fallback=byte_fallback,
            split_digits=byte_fallback,
            character_coverage=1.0,
            minloglevel=2,
            eos_id=0,
            unk_id=1,
            bos_id=-1,
        )
    return len(sentencepiece.SentencePieceProcessor(str(path)))


def seeded_model(shape, sizes, seed=0):
    """A config, and float weights by Marian's names. Two `sizes` mean two vocabularies."""
    width, encoder, decoder, inner, heads = SHAPES[shape]
    rng, weights = np.random.default_rng(seed), {}

    def normal(spread, *size):
        return spread * rng.standard_normal(size, np.float32)

    def matrix(name, rows, columns, spread=None):
        """Its values lie on an int8 grid, so that a file holds them exactly."""
        levels = np.rint(normal(30, rows, columns)).clip(-127, 127)
        levels[0, 0] = 127
        weights[name] = levels * np.float32((spread or rows**-0.5) / 30)

    def block(name, norm, *linears):
        for part, inputs, outputs in linears:
            matrix(f"{name}W{part}", inputs, outputs)
            weights[f"{name}b{part}"] = normal(0.1, 1, outputs)
        weights[f"{name}{norm}_ln_scale"] = 1 + normal(0.1, 1, width)
        weights[f"{name}{norm}_ln_bias"] = normal(0.1, 1, width)

    attention = [(part, width, width) for part in "qkvo"]
    for side, depth, kind in ("encoder", encoder, "self"), ("decoder", decoder, "context"):
        for layer in (f"{side}_l{n + 1}_" for n in range(depth)):
            block(f"{layer}{kind}_", "Wo", *attention)
            block(f"{layer}ffn_", "ffn", ("1", width, inner), ("2", inner, width))
            if side == "decoder":
                block(f"{layer}rnn_", "ffn", ("f", width, width))
                matrix(f"{layer}rnn_W", width, width)
    names = ["Wemb"] if len(sizes) == 1 else ["encoder_Wemb", "decoder_Wemb"]
    for name, size in zip(names, sizes, strict=True):
        matrix(name, size, width, 1.5 * width**-0.5)
    weights["decoder_ff_logit_out_b"] = normal(0.5, 1, sizes[-1])
    config = {
        "type": "transformer",
        "transformer-decoder-autoreg": "rnn",
        "dec-cell": "ssru",
        "dim-emb": width,
        "dim-vocabs": [sizes[0], sizes[-1]],
        "enc-depth": encoder,
        "dec-depth": decoder,
        "transformer-dim-ffn": inner,
        "transformer-heads": heads,
        "transformer-ffn-activation": "relu",
        "tied-embeddings": len(sizes) == 2,
        "tied-embeddings-all": len(sizes) == 1,
    }
    return config, weights


def encoded(config, weights, quantized=True):
    """The bytes of a model's file."""
    items = []
    for name, values in weights.items():
        if quantized and len(values) > 1:
            per_unit = 127 / np.abs(values).max()
            levels = np.rint((values if "Wemb" in name else values.T) * per_unit).astype(np.int8)
            kind, data = _INTGEMM8, levels.tobytes() + struct.pack("<f", per_unit)
        else:
            kind, data = _FLOAT32, values.astype("<f4").tobytes()
        items.append((name, kind, values.shape, data + bytes(-len(data) % 256)))
    text = yaml.safe_dump(config).encode() + b"\0"
    items.append(("special:model.yml", _BYTES, (len(text),), text))
    head = struct.pack("<QQ", 1, len(items))
    for name, kind, shape, data in items:
        head += struct.pack("<4Q", len(name) + 1, kind, len(shape), len(data))
    head += b"".join(name.encode() + b"\0" for name, *_ in items)
    head += b"".join(np.array(shape, "<i4").tobytes() for _, _, shape, _ in items)
    padding = -(len(head) + 8) % 256
    return head + struct.pack("<Q", padding) + bytes(padding) + b"".join(x[-1] for x in items)


def write_model(folder, shape="toy", split=False, seed=0, pair="ende", quantized=True, **changes):
    """With `split`, the target has a vocabulary of its own, with byte fallback."""
    folder.mkdir(parents=True, exist_ok=True)
    english = "the a red small house garden river stone we you see build near under . café"
    sizes = [write_vocabulary(folder / f"{'src' if split else ''}vocab.{pair}.spm", english)]
    if split:
        sizes.append(write_vocabulary(folder / f"trgvocab.{pair}.spm", "赤い 家 庭 川 12", True))
    config, weights = seeded_model(shape, sizes, seed)
    path = folder / f"model.{pair}.intgemm.alphas.bin"
    path.write_bytes(encoded(config | changes, weights, quantized))
    return config, weights


def reference(config, weights, source, target):
    """The log probabilities after each prefix of `target`, and the aligning head's attention."""
    w, width, heads = weights, config["dim-emb"], config["transformer-heads"]

    def softmax(x):
        return np.exp(x - np.logaddexp.reduce(x, -1, keepdims=True))

    def positions(count):
        steps = np.arange(width // 2) / (width // 2 - 1)
        angles = np.arange(count)[:, None] / 10000.0**steps
        return np.hstack([np.sin(angles), np.cos(angles)])

    def norm(x, name):
        centred = x - x.mean(1, keepdims=True)
        scaled = centred / np.sqrt(np.square(centred).mean(1, keepdims=True) + 1e-6)
        return scaled * w[f"{name}_ln_scale"] + w[f"{name}_ln_bias"]

    def affine(x, name, part):
        return x @ w[f"{name}W{part}"] + w[f"{name}b{part}"]

    def attend(x, memory, name):
        q, k, v = (
            affine(each, name, part).reshape(len(each), heads, -1).transpose(1, 0, 2)
            for each, part in ((x, "q"), (memory, "k"), (memory, "v"))
        )
        shares = softmax(q @ k.transpose(0, 2, 1) / np.sqrt(width / heads))
        mixed = (shares @ v).transpose(1, 0, 2).reshape(len(x), width)
        return norm(x + affine(mixed, name, "o"), f"{name}Wo"), shares[0]

    def feed_forward(x, name):
        return norm(x + affine(np.maximum(affine(x, name, "1"), 0), name, "2"), f"{name}ffn")

    tables = [w.get(f"{side}_Wemb", w.get("Wemb")) for side in ("encoder", "decoder")]
    x = tables[0][source] * width**0.5 + positions(len(source))
    for layer in (f"encoder_l{n + 1}_" for n in range(config["enc-depth"])):
        x = feed_forward(attend(x, x, f"{layer}self_")[0], f"{layer}ffn_")
    y = np.vstack([np.zeros(width), tables[1][target] * width**0.5]) + positions(len(target) + 1)
    for layer in (f"decoder_l{n + 1}_" for n in range(config["dec-depth"])):
        cell, cells = 0, []
        for row in y:
            keep = 1 / (1 + np.exp(-affine(row, f"{layer}rnn_", "f")[0]))
            cells.append(cell := keep * cell + (1 - keep) * (row @ w[f"{layer}rnn_W"]))
        y, seen = attend(norm(y + np.maximum(cells, 0), f"{layer}rnn_ffn"), x, f"{layer}context_")
        y = feed_forward(y, f"{layer}ffn_")
    return np.log(softmax(y @ tables[1].T + w["decoder_ff_logit_out_b"])), seen
