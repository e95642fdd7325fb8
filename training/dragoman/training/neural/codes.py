"""Teaches a model to copy the codes behind which the service hides terms, addresses and numbers."""

import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from dragoman.neural.sentence.translation import ANCHOR
from dragoman.sentence.edits import Edit
from dragoman.sentence.placeholders import CODE, mask
from dragoman.training.neural.examples import Section
from dragoman.training.parallel_text import Pair

_CODED_SHARE, _ANCHORED_SHARE = 0.06, 0.01  # of the pairs
_MOST_CODES = 4
# Latin words apart, so that those inside Chinese text are found too.
_WORD = re.compile(r"\d+(?:[.,]\d+)*|[A-Za-zÀ-ÖØ-öø-ɏ]+|[^\W\d_A-Za-z]+")
_SHORTEST_WORD = 4  # shorter ones are often spelled alike by chance


def with_codes(sections: Iterable[Section], seed: int) -> Iterator[Section]:
    chance = random.Random(seed)
    for section in sections:
        yield section._replace(pairs=[_coded(pair, chance) for pair in section.pairs])


def _coded(pair: Pair, chance: random.Random) -> Pair:
    """A name, number or word that each side has once is its own translation, and can be hidden."""
    draw = chance.random()
    if draw >= _CODED_SHARE or not all(map(str.strip, pair)) or any(map(CODE.search, pair)):
        return pair
    source, target = map(_single_words, pair)
    shared = [word for word in source if word in target]
    chosen = chance.sample(shared, min(len(shared), chance.randint(1, _MOST_CODES)))
    left = mask(pair[0], sorted(source[word] for word in chosen))
    numbers = {hidden.text: number for number, hidden in left.hidden.items()}
    right = mask(pair[1], sorted(target[word] for word in chosen))
    renumbered = CODE.sub(lambda code: f"XQ{numbers[right.hidden[int(code[1])].text]}", right.text)
    anchor = ANCHOR * (draw < _ANCHORED_SHARE)
    return anchor + left.text, anchor + renumbered


def _single_words(text: str) -> dict[str, Edit]:
    found = [Edit(*match.span(), match[0]) for match in _WORD.finditer(text)]
    counts = Counter(each.text for each in found)
    return {
        each.text: each
        for each in found
        if counts[each.text] == 1 and (len(each.text) >= _SHORTEST_WORD or each.text.isdigit())
    }
