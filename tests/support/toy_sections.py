"""A made-up language pair in which one word's translation depends on its section alone.

`bank` is `rive` under the heading Rivers and `banque` under Money. A sentence with `bank` gives no
sign of which; only another sentence of its section does.
"""

import random

WORDS = {"red": "rouge", "green": "vert", "dog": "chien", "cat": "chat", "old": "vieux"}
WORDS |= {"big": "grand", "bird": "oiseau", "house": "maison"}
CUES = {"Rivers": ("water", "eau", "rive"), "Money": ("coin", "sou", "banque")}


def sections(count, seed=0):
    """Each is a heading and its pairs."""
    chance = random.Random(seed)

    def pair(special):
        words = [*chance.sample(list(WORDS.items()), chance.randint(1, 3)), special]
        chance.shuffle(words)
        return tuple(" ".join(side) for side in zip(*words, strict=True))

    for number in range(count):
        heading, (cue, translated, meaning) = list(CUES.items())[number % 2]
        pairs = [pair((cue, translated)), pair(("bank", meaning)), pair(("bank", meaning))]
        chance.shuffle(pairs)
        yield heading, pairs


def write(path, count, seed=0):
    """A row has the document, the heading, the sentence and its translation."""
    rows = (
        f"doc{number // 2}\t{heading}\t{source}\t{target}\n"
        for number, (heading, pairs) in enumerate(sections(count, seed))
        for source, target in pairs
    )
    path.write_text("".join(rows))
    return path
