"""Firefox's models: a Transformer encoder and a shallow SSRU decoder, in Marian's own files."""

import math
from functools import cache
from typing import Any

import numpy as np

from dragoman.base.errors import SetupError
from dragoman.base.languages import mozilla_languages
from dragoman.neural.loading.families.family import Family, Prompt, activation
from dragoman.neural.loading.marian_binary import MarianCheckpoint, MarianFiles, stated_pair
from dragoman.neural.loading.tokenizer import Tokenizer, from_sentencepiece
from dragoman.neural.model.generation import GenerationRules
from dragoman.neural.model.layers import (
    Activation,
    AlignmentHead,
    Architecture,
    CrossAttention,
    DecoderLayer,
    Embedding,
    EncoderLayer,
    FeedForward,
    Floats,
    Heads,
    Linear,
    Norm,
    SelfAttention,
    Ssru,
)

BEAM_SIZE = 1  # they are distilled for greedy search
_WINDOW = 512
_EPSILON = 1e-6

# The one value that is supported, of each option that would change the network. The first few must
# be stated, since Marian's own defaults for them are otherwise.
_REQUIRED = {"type": "transformer", "transformer-decoder-autoreg": "rnn", "dec-cell": "ssru"}
_SUPPORTED = _REQUIRED | {
    "transformer-preprocess": "",
    "transformer-postprocess": "dan",
    "transformer-postprocess-emb": "d",
    "transformer-postprocess-top": "",
    "transformer-ffn-depth": 2,
    "transformer-decoder-ffn-depth": 0,
    "transformer-no-projection": False,
    "transformer-no-affine": False,
    "transformer-no-bias": False,
    "transformer-pool": False,
    "transformer-rnn-projection": False,
    "transformer-tied-layers": [],
    "transformer-train-position-embeddings": False,
    "transformer-disable-position-embeddings": False,
    "layer-normalization": False,
    "output-omit-bias": False,
    "right-left": False,
    "lemma-dim-emb": 0,
    "factors-dim-emb": 0,
    "ulr": False,
}


def load(checkpoint: MarianCheckpoint) -> Family:
    files, architecture = checkpoint.files, read_architecture(checkpoint)
    source = target = from_sentencepiece(files.source_vocabulary)
    if files.target_vocabulary != files.source_vocabulary:
        target = from_sentencepiece(files.target_vocabulary)
    sizes = architecture.source_vocabulary_size, architecture.target_vocabulary_size
    has_controls = all(each in side.ids for each in ("</s>", "<unk>") for side in (source, target))
    if (len(source.ids), len(target.ids)) != sizes or not has_controls:
        raise SetupError(
            f"The vocabulary beside {files.model} does not fit it; use the files that the model "
            "was trained with."
        )
    end = target.ids["</s>"]  # it also stands for the start token, which these models lack
    rules = GenerationRules(end, frozenset([end]), banned=(target.ids["<unk>"],))
    prompt, tokenizer = Prompt(rules, after=(source.ids["</s>"],)), Tokenizer(source, target)
    return Family(
        architecture, tokenizer, rules, directions_of(files), lambda *_: prompt, BEAM_SIZE
    )


def read_architecture(checkpoint: MarianCheckpoint) -> Architecture:
    _require_supported(checkpoint)
    return _Reader(checkpoint).architecture()


def directions_of(files: MarianFiles) -> list[tuple[list[str], list[str]]]:
    """The model's one direction, if anything says what it is."""
    pair = files.pair or stated_pair(files)
    return [languages] if pair and all(languages := mozilla_languages(*pair)) else []


def _require_supported(checkpoint: MarianCheckpoint) -> None:
    config = dict.fromkeys(_REQUIRED) | checkpoint.config
    unsupported = [name for name, value in _SUPPORTED.items() if config.get(name, value) != value]
    if not (config.get("tied-embeddings") or config.get("tied-embeddings-all")):
        unsupported.append("tied-embeddings")
    if unsupported:
        asked = ", ".join(f"{name}: {config.get(name)!r}" for name in unsupported)
        raise SetupError(
            f"{checkpoint.files.model} has {asked}, which Dragoman cannot run; use a model of the "
            "kind that Firefox ships."
        )


@cache
def _positions(width: int) -> Floats:
    """Sines, and then cosines. Marian's slowest frequency is exactly 1/10000."""
    frequencies = np.exp(np.arange(width // 2) * (-math.log(10000) / (width // 2 - 1)))
    angles = np.outer(np.arange(_WINDOW), frequencies)
    return np.hstack([np.sin(angles), np.cos(angles)]).astype(np.float32)


class _Reader:
    def __init__(self, checkpoint: MarianCheckpoint) -> None:
        self._checkpoint = checkpoint
        self._width, count = self._number("dim-emb"), self._number("transformer-heads")
        if self._width % count or self._width % 2 or self._width < 4:
            raise checkpoint.damaged("its dim-emb does not fit its transformer-heads")
        size = self._width // count
        self._heads = Heads(count, size, size**-0.5)

    def architecture(self) -> Architecture:
        checkpoint, width = self._checkpoint, self._width
        names = ("Wemb", "Wemb") if checkpoint.has("Wemb") else ("encoder_Wemb", "decoder_Wemb")
        tables = {name: checkpoint.embedding(name, width) for name in names}
        source, target = (tables[name] for name in names)
        source_size, target_size = (checkpoint.shape(name)[0] for name in names)
        encoder = [self._encoder_layer(n + 1) for n in range(self._number("enc-depth"))]
        decoder = [self._decoder_layer(n + 1) for n in range(self._number("dec-depth"))]
        for side, layers in ("encoder", encoder), ("decoder", decoder):
            if checkpoint.has(f"{side}_l{len(layers) + 1}_ffn_W1"):
                raise checkpoint.damaged("it has more layers than its config says")
        return Architecture(
            window=_WINDOW,
            norm_first=False,
            source_embedding=Embedding(source, width**0.5, _positions(width)),
            encoder=encoder,
            encoder_norm=None,
            target_embedding=Embedding(target, width**0.5, _positions(width), starts_blank=True),
            decoder=decoder,
            decoder_norm=None,
            output=Linear(target, checkpoint.vector(target_size, "decoder_ff_logit_out_b")),
            source_vocabulary_size=source_size,
            target_vocabulary_size=target_size,
            alignment_head=AlignmentHead(self._alignment_layer(len(decoder)), head=0),
        )

    def _alignment_layer(self, depth: int) -> int:
        layers = {"last": depth - 1} | {str(n + 1): n for n in range(depth)}
        stated = str(self._checkpoint.config.get("transformer-guided-alignment-layer", "last"))
        if stated not in layers:
            raise self._checkpoint.damaged("its transformer-guided-alignment-layer is no layer")
        return layers[stated]

    def _encoder_layer(self, number: int) -> EncoderLayer:
        name = f"encoder_l{number}_self_"
        linears = self._linear(name, "q k v"), self._linear(name, "o")
        attention = SelfAttention(self._norm(f"{name}Wo"), self._heads, *linears)
        inner = self._number("transformer-dim-ffn")
        return EncoderLayer(attention, self._feed_forward(f"encoder_l{number}_ffn_", inner))

    def _decoder_layer(self, number: int) -> DecoderLayer:
        checkpoint, width, name = self._checkpoint, self._width, f"decoder_l{number}_"
        inputs = Linear(
            checkpoint.matrix(width, width, f"{name}rnn_W", f"{name}rnn_Wf"),
            np.concatenate(
                [np.zeros(width, np.float32), checkpoint.vector(width, f"{name}rnn_bf")]
            ),
        )
        linears = (self._linear(f"{name}context_", parts) for parts in ("q", "k v", "o"))
        is_own = checkpoint.config.get("transformer-decoder-dim-ffn")
        inner = self._number("transformer-decoder-dim-ffn" if is_own else "transformer-dim-ffn")
        return DecoderLayer(
            Ssru(self._norm(f"{name}rnn_ffn"), inputs),
            CrossAttention(self._norm(f"{name}context_Wo"), self._heads, *linears),
            self._feed_forward(f"{name}ffn_", inner),
        )

    def _feed_forward(self, name: str, inner: int) -> FeedForward:
        stated = str(self._checkpoint.config.get("transformer-ffn-activation", "swish"))
        if stated not in ("relu", "swish"):  # Marian's gelu is an approximation of its own
            raise SetupError(
                f"{self._checkpoint.files.model} has transformer-ffn-activation: {stated!r}, which "
                "Dragoman cannot run; use a model with relu or swish."
            )
        up = self._linear(name, "1", (self._width, inner), activation(stated))
        return FeedForward(
            self._norm(f"{name}ffn"), up, self._linear(name, "2", (inner, self._width))
        )

    def _linear(
        self,
        name: str,
        parts: str,
        shape: tuple[int, int] | None = None,
        function: Activation = Activation.NONE,
    ) -> Linear:
        checkpoint, (inputs, outputs) = self._checkpoint, shape or (self._width, self._width)
        matrix = checkpoint.matrix(inputs, outputs, *(f"{name}W{part}" for part in parts.split()))
        bias = checkpoint.vector(outputs, *(f"{name}b{part}" for part in parts.split()))
        return Linear(matrix, bias, function)

    def _norm(self, name: str) -> Norm:
        vector, width = self._checkpoint.vector, self._width
        return Norm(vector(width, f"{name}_ln_scale"), vector(width, f"{name}_ln_bias"), _EPSILON)

    def _number(self, name: str) -> int:
        value: Any = self._checkpoint.config.get(name)
        if type(value) is not int or value < 1:
            raise self._checkpoint.damaged(f"its config has no number as {name}")
        return value
