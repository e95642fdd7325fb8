"""Finds the header of a table whose columns are a source, a target and perhaps a kind.

A column is named by its role, its language, or both: `Source`, `Englisch`, `Target (de)`.
"""

import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from dragoman.base.errors import SetupError
from dragoman.base.languages import base_language, is_language_code, same_language
from dragoman.files.tables import Row

_SOURCE, _TARGET, _KIND = 0, 1, 2
_ROLES = {
    _SOURCE: "source, term, from, original, src, quelle, begriff, terme, término, origen",
    _TARGET: "target, translation, to, reference, tgt, ziel, übersetzung, cible, traduction, "
    "destino, traducción",
    _KIND: "kind, type",
}
_ROLE_OF = {word: role for role, words in _ROLES.items() for word in words.split(", ")}
_FILLERS = {"text", "language", "phrase", "sentence", "term", "terms"}  # after a role or language
# Languages may be named in these, and in the two of the pair.
_NAMING_LANGUAGES = "en", "de", "fr", "es", "it", "pt", "nl", "pl", "ru", "ja", "zh"
_CODE = re.compile(r"[a-z]{2}(?:[-_][a-z]{4})?(?:[-_](?:[a-z]{2}|\d{3}))?")
_ROWS_ABOVE_A_HEADER = 10
_LONGEST_LABEL = 60


class _Label(NamedTuple):
    role: int | None = None
    language: str = ""


def find_header(
    path: str | Path, rows: Sequence[Row], source: str = "", target: str = ""
) -> tuple[list[int], int]:
    """The places of the source, the target and the kind, or -1; and the first row after it.

    A language that is not a code, such as "auto", is unknown. A header for others is refused.
    """
    pair = [code if is_language_code(code) and code != "auto" else "" for code in (source, target)]
    after_titles = True
    for index, (number, cells) in enumerate(rows[:_ROWS_ABOVE_A_HEADER]):
        labels = [_label(cell, *pair) for cell in cells]
        after_titles |= index > 0 and number > rows[index - 1][0] + 1
        places = _places(labels, pair)
        filled = sum(map(bool, cells))
        if places[_SOURCE] >= 0 and places[_TARGET] >= 0:
            return places, index + 1
        if filled == 1 and after_titles and cells[0].lower() == "source":
            return places, index + 1
        languages = list(dict.fromkeys(each.language for each in labels if each.language))
        if after_titles and _is_header(labels, languages):
            wanted = " to ".join(code or "any language" for code in pair)
            raise SetupError(
                f"{path}, line {number}: the header names {' and '.join(languages)}, which does "
                f"not fit {wanted}; check the languages, or head the columns source and target."
            )
        after_titles &= filled < 2
    return [0, 1, 2], 0


def _is_header(labels: Sequence[_Label], languages: Sequence[str]) -> bool:
    """One language twice, as in `German, Deutsch`, is an entry."""
    has_role = any(each.role in (_SOURCE, _TARGET) for each in labels)
    named = [each for each in labels if each != _Label()]
    return len(languages) > 1 or (has_role and bool(languages) and len(named) > 1)


def _places(labels: Sequence[_Label], pair: Sequence[str]) -> list[int]:
    """A column's language counts before its role, so a table can be used in both directions."""
    places = [-1, -1, -1]

    def take(role: int, candidates: Sequence[int]) -> None:
        if places[role] < 0:
            places[role] = next((index for index in candidates if index not in places), -1)

    named = {index: each.language for index, each in enumerate(labels) if each.language}
    for role, code in enumerate(pair):
        if code:
            fitting = [index for index, language in named.items() if _fits(language, code)]
            take(role, sorted(fitting, key=lambda index: named[index] != code.lower()))
    for role in _ROLES:
        is_free = role == _KIND or not pair[role]
        with_role = [index for index, each in enumerate(labels) if each.role == role]
        take(role, [index for index in with_role if is_free or index not in named])
    if len(named) == len(set(named.values())) <= 2:  # with more, which is meant is unclear
        for role in _SOURCE, _TARGET:
            if not pair[role]:
                take(role, [index for index in named if labels[index].role is None])
    return places


def _fits(language: str, code: str) -> bool:
    """`Chinese` or `zh` fits either script, but `zh-Hant` only its own."""
    return language == base_language(code) or same_language(language, code)


def _label(cell: str, source: str, target: str) -> _Label:
    """What a cell says of its column, if all of it reads as a heading."""
    if len(cell) > _LONGEST_LABEL:
        return _Label()
    names = _language_names(base_language(source), base_language(target))
    text = unicodedata.normalize("NFC", cell).lower()
    outside, _, bracketed = text.replace("[", "(").strip(" :)]").partition("(")
    role, language = _plain_label(outside, names)
    if bracketed and (role is not None or language):
        inner = _plain_label(bracketed, names)  # or a region, as in English (US)
        role = inner.role if role is None else role
        if inner.language and (not language or base_language(inner.language) == language):
            language = inner.language
    return _Label(role, language)


def _plain_label(text: str, names: dict[str, str]) -> _Label:
    if language := _language(text.strip(), names):
        return _Label(None, language)
    words = re.findall(r"[^\W_]+", text)
    while len(words) > 1 and words[-1] in _FILLERS:
        words.pop()
    if words and words[0] in _ROLE_OF:
        role, rest = _ROLE_OF[words[0]], words[1:]
    elif words and words[-1] in _ROLE_OF:
        role, rest = _ROLE_OF[words[-1]], words[:-1]
    else:
        return _Label(None, _language(" ".join(words), names))
    rest = [word for word in rest if word not in _FILLERS]
    language = _language("-".join(rest), names)
    return _Label(role, language) if language or not rest else _Label()


def _language(text: str, names: dict[str, str]) -> str:
    if text in _ROLE_OF:  # "to" is also the code of Tongan
        return ""
    if _CODE.fullmatch(text) and is_language_code(text):
        return text.replace("_", "-")
    return names.get(text, "")


@cache
def _language_names(*pair: str) -> dict[str, str]:
    """The two-letter code for each name in CLDR, in small letters."""
    from babel import Locale, localedata

    names: dict[str, str] = {}
    for naming in filter(localedata.exists, filter(None, (*_NAMING_LANGUAGES, *pair))):
        for code, name in Locale(naming).languages.items():
            if len(code) == 2 or code in pair:
                names.setdefault(name.lower(), code)
    return names
