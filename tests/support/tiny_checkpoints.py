"""Small checkpoints of every family with seeded weights, saved by `transformers` itself."""

import json
import random

import sentencepiece
import torch
import transformers as hf
from sentencepiece import sentencepiece_model_pb2

KINDS = ["t5", "t5-v1.1", "marian", "marian-multilingual", "m2m100", "nllb"]
_WORDS = "the a red small house garden river stone we you see build near under seven old blue café"


def sentences(count, seed=0, longest=9):
    rng = random.Random(seed)
    words = _WORDS.split()
    return [" ".join(rng.choices(words, k=rng.randint(1, longest))) + "." for _ in range(count)]


def write(kind, folder):
    folder.mkdir()
    torch.manual_seed(KINDS.index(kind))
    tokenizer, model = {"t5": _t5, "ma": _marian, "m2": _m2m100, "nl": _nllb}[kind[:2]](
        kind, folder
    )
    tokenizer.save_pretrained(folder)
    model.save_pretrained(folder, max_shard_size="100KB" if kind == "nllb" else "1GB")


def _train(path, model_type="unigram", seed=0, **ids):
    with path.open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([*sentences(300, seed), "translate English to German: <>/"]),
            model_writer=file,
            model_type=model_type,
            vocab_size=60,
            hard_vocab_limit=False,
            character_coverage=1.0,
            minloglevel=2,
            **ids,
        )
    return sentencepiece_model_pb2.ModelProto.FromString(path.read_bytes()).pieces


def _randomized(model, end, end_scale):
    """Default weights are so small that every input gives the same endless output."""
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if "embed_positions" in name:
                continue
            if weight.ndim == 1:
                weight.normal_(0 if "bias" in name else 1, 0.2)
            elif "relative" in name:
                weight.normal_(0, 1)
            elif any(part in name for part in ("shared", "embed", "lm_head")):
                weight.normal_(0, 0.2)
            else:
                weight.normal_(
                    0,
                    (0.5 if ".q." in name else 1.0 if "T5" in type(model).__name__ else 1.5)
                    * weight.shape[1] ** -0.5,
                )
        model.get_output_embeddings().weight[end] *= end_scale
    return model


def _t5(kind, folder):
    pieces = _train(folder / "spiece.model", pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    tokenizer = hf.T5Tokenizer(vocab=[(each.piece, each.score) for each in pieces], extra_ids=4)
    task = {"prefix": "translate English to German: ", "early_stopping": kind == "t5"}
    newer = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
    config = hf.T5Config(
        vocab_size=len(tokenizer) + 3,
        d_model=40,
        d_kv=16,
        d_ff=72,
        num_heads=3,
        num_layers=3,
        num_decoder_layers=2,
        relative_attention_num_buckets=8,
        relative_attention_max_distance=20,
        decoder_start_token_id=0,
        task_specific_params={"translation_en_to_de": task},
        **({} if kind == "t5" else newer),
    )
    model = hf.T5ForConditionalGeneration(config)
    if kind != "t5":
        (folder / "spiece.model").unlink()  # newer checkpoints have only tokenizer.json
        model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    return tokenizer, _randomized(model, 1, 2.0)


def _shape(**more):
    shape = {"d_model": 48, "max_position_embeddings": 128, "scale_embedding": True}
    for side, heads, layers in ("encoder", 2, 3), ("decoder", 3, 2):
        shape |= {f"{side}_attention_heads": heads, f"{side}_layers": layers, f"{side}_ffn_dim": 80}
    return shape | more


def _write_vocabulary(path, tokens):
    ids = {token: index for index, token in enumerate(dict.fromkeys(tokens))}
    path.write_text(json.dumps(ids))
    return ids


def _marian(kind, folder):
    several = kind != "marian"
    source = [each.piece for each in _train(folder / "source.spm")[3:]]
    target = [each.piece for each in _train(folder / "target.spm", "bpe", seed=1)[3:]]
    first = ["</s>", "<unk>", "<pad>"]
    rest = [">>deu<<", ">>fra<<", *source] if several else [*source, *target]
    ids = _write_vocabulary(folder / "vocab.json", first + rest)
    target_ids = _write_vocabulary(folder / "target_vocab.json", first + target) if several else ids
    tokenizer = hf.MarianTokenizer(
        *(str(folder / name) for name in ("source.spm", "target.spm", "vocab.json")),
        target_vocab_file=str(folder / "target_vocab.json") if several else None,
        separate_vocabs=several,
        source_lang="en",
        target_lang="mul" if several else "de",
    )
    shape = _shape(
        vocab_size=len(ids),
        decoder_vocab_size=len(target_ids),
        share_encoder_decoder_embeddings=not several,
        activation_function="gelu" if several else "swish",
    )
    tokens = {"pad_token_id": 2, "decoder_start_token_id": 2, "eos_token_id": 0}
    model = _randomized(hf.MarianMTModel(hf.MarianConfig(**shape, **tokens)), 0, 1.0)
    model.final_logits_bias.normal_(0, 0.5)
    model.final_logits_bias[0, [0, 2]] = torch.tensor([2.0, 5.0])  # the ban on padding must matter
    model.generation_config.update(bad_words_ids=[[2]], renormalize_logits=not several)
    return tokenizer, model


def _m2m100_model(tokenizer):
    size = len(tokenizer) + 108  # M2M100 does not count its language tokens
    return _randomized(
        hf.M2M100ForConditionalGeneration(hf.M2M100Config(**_shape(vocab_size=size))), 2, 1.0
    )


def _m2m100(kind, folder):
    pieces = [each.piece for each in _train(folder / "sentencepiece.bpe.model", "bpe")]
    _write_vocabulary(folder / "vocab.json", ["<s>", "<pad>", "</s>", "<unk>", *sorted(pieces)])
    files = (str(folder / name) for name in ("vocab.json", "sentencepiece.bpe.model"))
    tokenizer = hf.M2M100Tokenizer(*files)
    return tokenizer, _m2m100_model(tokenizer)


def _nllb(kind, folder):
    pieces = [each.piece for each in _train(folder / "unused.model", "bpe")[3:]]
    ids = {token: index for index, token in enumerate(["<s>", "<pad>", "</s>", "<unk>", *pieces])}
    cuts = [(piece[:i], piece[i:]) for piece in pieces for i in range(1, len(piece))]
    merges = [(left, right) for left, right in cuts if left in ids and right in ids]
    tokenizer = hf.NllbTokenizer(vocab=ids, merges=merges)
    return tokenizer, _m2m100_model(tokenizer)
