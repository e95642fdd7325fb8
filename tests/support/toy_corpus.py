"""A seeded English and French corpus whose right translations and links are known."""

import random

NOUNS = {"dog": "chien", "cat": "chat", "book": "livre", "garden": "jardin", "boat": "bateau"}
ADJECTIVES = {"red": "rouge", "black": "noir", "quiet": "calme", "heavy": "lourd"}
VERBS = {"sees": "voit", "finds": "trouve", "follows": "suit"}
TOWNS = {"London": "Londres", "Geneva": "Genève"}


def pairs(count, seed=0):
    """Each is English, French, and the links between their words."""
    rng = random.Random(seed)
    for _ in range(count):
        units = []  # the English words, the French words, and whether the French run backwards
        for place in range(2):
            noun, adjective = rng.choice(list(NOUNS)), rng.choice([None, *ADJECTIVES])
            units.append((["the"], ["le"]))
            english = [adjective, noun] if adjective else [noun]
            units.append((english, [(NOUNS | ADJECTIVES)[word] for word in english[::-1]]))
            if place == 0:
                verb = rng.choice(list(VERBS))
                units.append(([verb], [VERBS[verb]]))
        if rng.random() < 0.4:
            town = rng.choice(list(TOWNS))
            units += [(["in"], ["à"]), ([town], [TOWNS[town]])]
        source, target, links = [], [], set()
        for english, french in units:
            start = len(source)
            links |= {(start + i, start + len(french) - 1 - i) for i in range(len(english))}
            source, target = source + english, target + french
        yield "T" + " ".join(source)[1:] + ".", "L" + " ".join(target)[1:] + ".", links


def write(folder, name, count, seed=0):
    paths = folder / f"{name}.en", folder / f"{name}.fr"
    for side, path in enumerate(paths):
        path.write_text("".join(f"{pair[side]}\n" for pair in pairs(count, seed)))
    return paths
