"""Which models translate which languages, indexed so that hundreds of languages cost little."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from dragoman.base.languages import WrittenLanguage, closest_language, written_language
from dragoman.v1.translation_pb2 import Model

_Codes = dict[WrittenLanguage, list[str]]  # a model's own codes for each language


class Match(NamedTuple):
    """A model that translates a pair, with its own codes for the two languages."""

    model: Model
    source: str
    target: str


class _Direction(NamedTuple):
    model: Model
    sources: _Codes
    targets: _Codes


class PairIndex:
    """The directions of some models, by source language. It never lists all of their pairs."""

    def __init__(self, models: Iterable[Model]) -> None:
        self._directions = [
            _Direction(
                model, _grouped(each.source_language_codes), _grouped(each.target_language_codes)
            )
            for model in models
            for each in model.directions
        ]
        self._by_source: defaultdict[WrittenLanguage, list[_Direction]] = defaultdict(list)
        for direction in self._directions:
            for language in direction.sources:
                self._by_source[language].append(direction)

    def matches(self, source: str, target: str) -> Iterator[Match]:
        reads, writes = written_language(source), written_language(target)
        for each in self._by_source.get(reads, ()):
            if writes in each.targets:
                own_source = closest_language(source, each.sources[reads])
                own_target = closest_language(target, each.targets[writes])
                assert own_source and own_target
                yield Match(each.model, own_source, own_target)

    def pivots(self, source: str, target: str) -> list[str]:
        """The languages through which the source reaches the target, English first."""
        writes, first_legs = (
            written_language(target),
            self._by_source.get(written_language(source), ()),
        )
        middles = {
            language: codes[0] for leg in first_legs for language, codes in leg.targets.items()
        }
        usable = [
            code
            for language, code in middles.items()
            if any(writes in leg.targets for leg in self._by_source.get(language, ()))
        ]
        return sorted(usable, key=lambda code: (written_language(code).language != "en", code))

    @cached_property
    def languages(self) -> tuple[str, ...]:
        sides = (side for each in self._directions for side in (each.sources, each.targets))
        return tuple(sorted({code for side in sides for codes in side.values() for code in codes}))

    @cached_property
    def targets(self) -> dict[str, frozenset[str]]:
        """For each language's code, those that it translates into directly."""
        written = {id(each): _all(each.targets) for each in self._directions}
        by_language = {
            language: frozenset[str]().union(*(written[id(each)] for each in directions))
            for language, directions in self._by_source.items()
        }
        return {x: by_language.get(written_language(x), frozenset()) for x in self.languages}

    @cached_property
    def reachable(self) -> dict[str, list[str]]:
        """For each language's code, those that it translates into directly or through a pivot."""
        distinct = {targets: targets for targets in self.targets.values()}  # most are equal
        farther = {
            near: sorted(near.union(*{distinct[self.targets[pivot]] for pivot in near}))
            for near in distinct
        }
        return {
            source: [target for target in farther[near] if target != source]
            for source, near in self.targets.items()
        }

    def alike(self, codes: Iterable[str], apart: Sequence[str]) -> list[list[str]]:
        """Groups the codes that the same directions have, and that every pair so routes alike.

        A code stays alone if its language is among those `apart`, or has other codes too.
        """
        alone = set(map(written_language, apart))
        alone |= {language for language, same in _grouped(self.languages).items() if len(same) > 1}
        groups: defaultdict[object, list[str]] = defaultdict(list)
        for code in codes:
            language = written_language(code)
            places = tuple((language in x.sources, language in x.targets) for x in self._directions)
            groups[code if language in alone else places].append(code)
        return list(groups.values())


def _grouped(codes: Iterable[str]) -> _Codes:
    grouped: _Codes = {}
    for code in codes:
        grouped.setdefault(written_language(code), []).append(code)
    return grouped


def _all(codes: _Codes) -> frozenset[str]:
    return frozenset(code for same in codes.values() for code in same)
