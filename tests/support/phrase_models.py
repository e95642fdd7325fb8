"""Small seeded models as files, and slow, plain ways to compute what they mean."""

import math
import random
from itertools import product

SOURCE, TARGET = "abcd", "wxyz"


class Arpa:
    """Pruned at random, so that contexts and suffixes of listed n-grams may be missing."""

    def __init__(self, rng, order, unknown=True):
        self.order = order
        words = [*TARGET, "</s>", *["<unk>"] * unknown]
        self.entries = {
            (word,): (rng.uniform(-2, -0.1), rng.uniform(-1, 0.2)) for word in [*words, "<s>"]
        }
        for n in range(2, order + 1):
            for _ in range(12):
                inner = [word for word in words if word != "</s>"]
                ngram = (
                    rng.choice([*inner, "<s>"]),
                    *rng.choices(inner, k=n - 2),
                    rng.choice(words),
                )
                self.entries[ngram] = rng.uniform(-2, 0), rng.choice([0, rng.uniform(-1, 0.2)])

    def write(self, path):
        by_order = [[g for g in self.entries if len(g) == n] for n in range(1, self.order + 1)]
        lines = ["\\data\\", *(f"ngram {n}={len(each)}" for n, each in enumerate(by_order, 1))]
        for n, ngrams in enumerate(by_order, 1):
            lines += ["", f"\\{n}-grams:"]
            for ngram in ngrams:
                probability, backoff = self.entries[ngram]
                tail = f"\t{backoff}" if backoff and n < self.order else ""
                lines.append(f"{probability}\t{' '.join(ngram)}{tail}")
        path.write_text("\n".join([*lines, "", "\\end\\", ""]))
        return path

    def sentence(self, words):
        words = ["<s>", *(word if (word,) in self.entries else "<unk>" for word in words), "</s>"]
        return sum(self._word(tuple(words[: i + 1][-self.order :])) for i in range(1, len(words)))

    def _word(self, ngram):
        if ngram in self.entries:
            return self.entries[ngram][0]
        if len(ngram) == 1:
            return -100
        return self.entries.get(ngram[:-1], (0, 0))[1] + self._word(ngram[1:])


class MosesModel:
    def __init__(self, folder, seed, limit=3, early=False, options=2, unknown_weight=1.0):
        rng = random.Random(seed)
        self.limit, self.early, self.unknown_weight = limit, early, unknown_weight
        self.lm = Arpa(rng, rng.randint(2, 6))
        self.table = {}
        for length, share in (1, 1), (2, 0.4), (3, 0.4):
            for source in product(SOURCE, repeat=length):
                for _ in range(options if rng.random() < share else 0):
                    target = tuple(rng.choices(TARGET, k=rng.choice([0, 1, 1, 1, 2, 2, 3])))
                    scores = [rng.uniform(0.05, 1) for _ in range(8)]
                    listed = scores[2:] if rng.random() < 0.9 else None
                    self.table.setdefault(source, {})[target] = scores[:2], listed
        self.weights = [rng.uniform(0.1, 0.6) for _ in range(12)]
        self.ini = self._write(folder)

    def _write(self, folder):
        self.lm.write(folder / "lm.arpa")
        for name, part in ("table", 0), ("reordering", 1):
            lines = [
                f"{' '.join(source)} ||| {' '.join(target)} ||| {' '.join(map(str, scores[part]))}"
                + (" ||| 0-0 ||| 1 1" if target and not part else "")
                for source, targets in self.table.items()
                for target, scores in targets.items()
                if scores[part]
            ]
            (folder / name).write_text("\n".join(lines) + "\n")
        w = list(map(str, self.weights))
        lines = [
            f"[distortion-limit]\n{self.limit}\n[early-distortion-cost]\n{int(self.early)}",
            "[search-algorithm]\n1\n[cube-pruning-pop-limit]\n100000\n[feature]",
            "KENLM path=lm.arpa\nDistortion\nWordPenalty\nPhrasePenalty\nUnknownWordPenalty",
            "PhraseDictionaryMemory name=TM num-features=2 path=table",
            "LexicalReordering type=wbe-msd-bidirectional-fe-allff path=reordering\n[weight]",
            f"KENLM0= {w[0]}\nDistortion0= {w[1]}\nWordPenalty0= -{w[2]}\nPhrasePenalty0= {w[3]}",
            f"TM= {' '.join(w[4:6])}\nLexicalReordering0= {' '.join(w[6:])}",
            f"UnknownWordPenalty0= {self.unknown_weight}\n",
        ]
        (folder / "moses.ini").write_text("\n".join(lines))
        return folder / "moses.ini"

    def derivations(self, words, search="stack", done=()):
        """Every one, as a tuple of (start, end, target)."""
        free = [i for i in range(len(words)) if not any(s <= i < e for s, e, _ in done)]
        if not free:
            if search != "swap" or _only_swaps([phrase[:2] for phrase in done]):
                yield done
            return
        limit, last_end = 0 if search == "monotone" else self.limit, done[-1][1] if done else 0
        for start, end in product(free, free):
            end += 1
            if end <= start or not set(range(start, end)) <= set(free):
                continue
            if abs(start - last_end) > limit or (start > free[0] and end - free[0] > limit):
                continue
            source = tuple(words[start:end])
            for target in self.table.get(source, [source] if len(source) == 1 else []):
                yield from self.derivations(words, search, (*done, (start, end, target)))

    def score(self, words, derivation):
        w, output = self.weights, spell(derivation)
        total = w[0] * math.log(10) * self.lm.sentence(output) + w[2] * len(output)
        last, last_turns, covered = (None, 0), None, set()
        for start, end, target in derivation:
            scores, turns = self.table.get(tuple(words[start:end]), {}).get(target, (None, None))
            total += w[3] + (_dot(w[4:6], scores) if scores else -100 * self.unknown_weight)
            turn = 0 if start == last[1] else 1 if end == last[0] else 2
            total += w[6 + turn] * math.log(turns[turn]) if turns else 0
            total += w[9 + turn] * math.log(last_turns[3 + turn]) if last_turns else 0
            gap = min(set(range(len(words))) - covered)
            total -= w[1] * self._distortion(gap, last[1], start, end)
            last, last_turns, covered = (start, end), turns, covered | set(range(start, end))
        return total

    def _distortion(self, gap, last_end, start, end):
        if not self.early:
            return abs(start - last_end)
        if start == gap:
            return 0
        between = 0 if end < last_end else start - gap if last_end <= gap else start - last_end
        return 2 * (between + end - start)


def spell(derivation):
    return tuple(word for _, _, target in derivation for word in target)


def _dot(weights, probabilities):
    return sum(w * math.log(p) for w, p in zip(weights, probabilities, strict=True))


def _only_swaps(spans):
    ranks = [sorted(spans).index(span) for span in spans]
    return all(abs(rank - place) <= 1 for place, rank in enumerate(ranks))


class JoshuaModel:
    """Labels X and Y, rules with up to three gaps, a unary rule, and the default glue."""

    def __init__(self, folder, seed):
        rng = random.Random(seed)
        self.lm = Arpa(rng, rng.randint(1, 5))
        self.rules = [("X", ["Y"], [0], 0.3)]
        self.rules += [
            (rng.choice("XY"), [s], [rng.choice(TARGET)], rng.random()) for s in SOURCE * 2
        ]
        for _ in range(25):
            source = rng.choices([*SOURCE, *"XXYY"], k=rng.randint(2, 3))
            gaps = sum(symbol in "XY" for symbol in source)
            target = [*range(gaps), *rng.choices(TARGET, k=rng.randint(0, 2))]
            rng.shuffle(target)
            self.rules.append((rng.choice("XY"), source, target, rng.random()))
        self.config = self._write(folder, rng)

    def _write(self, folder, rng):
        self.lm.write(folder / "lm.arpa")
        lines = []
        for label, source, target, cost in self.rules:
            numbers = iter(rng.sample(range(1, 4), 3))  # not always in the source's order
            left = [f"[{s},{next(numbers)}]" if s in "XY" else s for s in source]
            gaps = [symbol for symbol in left if symbol.startswith("[")]
            right = [gaps[symbol] if isinstance(symbol, int) else symbol for symbol in target]
            lines.append(f"[{label}] ||| {' '.join(left)} ||| {' '.join(right)} ||| {cost}")
        (folder / "grammar").write_text("\n".join(lines))
        lines = [
            "tm = thrax -owner pt -maxspan 3 -path grammar\npop-limit = 0",
            "num_translation_options = 0\nfeature-function = OOVPenalty",
            "feature-function = LanguageModel -lm_type kenlm -lm_order 5 -lm_file lm.arpa",
            "lm_0 0.7\ntm_pt_0 1\ntm_glue_0 -0.2\nOOVPenalty 0.05",
        ]
        (folder / "joshua.config").write_text("\n".join(lines))
        return folder / "joshua.config"

    def translations(self, words):
        """The best score of every translation."""
        prefixes = [{(): 0.0}]
        for end in range(1, len(words) + 1):
            pairs = [
                (before + piece, score + more - 0.2)
                for start in range(max(end - 3, 0), end)
                for before, score in prefixes[start].items()
                for piece, more in self._expand("X", words[start:end])
            ]
            prefixes.append(dict(sorted(pairs, key=lambda pair: pair[1])))
        return {out: score + 0.7 * self.lm.sentence(out) for out, score in prefixes[-1].items()}

    def _expand(self, label, words):
        if label == "X" and len(words) == 1:
            yield tuple(words), -5.0
        for head, source, target, cost in self.rules:
            for gaps in self._match(source, words) if head == label else ():
                parts = (gaps[s][0] if isinstance(s, int) else (s,) for s in target)
                yield sum(parts, ()), sum(score for _, score in gaps) - cost

    def _match(self, source, words):
        if not source or len(words) < len(source):
            yield from [()] if not source and not words else []
        elif source[0] not in "XY":
            yield from self._match(source[1:], words[1:]) if words[0] == source[0] else ()
        else:
            for cut in range(1, len(words) - len(source) + 2):
                for rest in self._match(source[1:], words[cut:]):
                    yield from ((first, *rest) for first in self._expand(source[0], words[:cut]))
