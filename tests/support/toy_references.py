"""A reference set for the shouting engine, and worse engines."""

import random

_WORDS = [a + b for a in ("ba", "ko", "mi", "su", "te") for b in ("l", "na", "ro", "x", "pe")]


def slipping(share):
    """Capitals, but that share of the words come out wrong."""

    def rewrite(text):
        draws = random.Random(text)
        return " ".join("UM" if draws.random() < share else w for w in text.upper().split())

    return rewrite


def toy_references(count):
    draws = random.Random(count)
    sentences = [" ".join(draws.choices(_WORDS, k=draws.randint(6, 20))) for _ in range(count)]
    references = [
        " ".join("OTHER" if draws.random() < 0.3 else word for word in each.upper().split())
        for each in sentences
    ]
    return sentences, references


def write_reference_set(folder, sentences, references):
    path = folder / "toy.tsv"
    path.write_text("".join(f"{s}\t{r}\n" for s, r in zip(sentences, references, strict=True)))
    return {"name": "toy", "source": "en", "target": "de", "path": str(path)}
