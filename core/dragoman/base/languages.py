"""Language codes, and the one rule for when two of them name the same language."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

import langcodes

from dragoman.base.errors import SetupError

_LONGEST_CODE = 35
# Not registered, merged with another language, or in a script that callers would not name.
_IRREGULAR_CODES = {"ns": "nso", "twi_Latn": "tw", "kor_Hang": "ko"}
_USUAL_FORMS = {"no": "nb"}  # what a macrolanguage's code means where CLDR does not say


class WrittenLanguage(NamedTuple):
    """A language in one script. Regions and variants, as in en-GB, make no difference to it."""

    language: str
    script: str


@lru_cache(4096)
def is_language_code(code: str) -> bool:
    return len(code) <= _LONGEST_CODE and langcodes.tag_is_valid(code)


@lru_cache(4096)
def written_language(code: str) -> WrittenLanguage:
    """A code with no script has the one that CLDR finds likeliest, so zh-TW is in zh-Hant's."""
    stated = langcodes.get(langcodes.standardize_tag(code, macro=True))
    language = stated.language or "und"
    return WrittenLanguage(_USUAL_FORMS.get(language, language), stated.maximize().script or "")


def same_language(first: str, second: str) -> bool:
    """True for en and en-US, and false for zh-Hant and zh-Hans or for sr-Latn and sr-Cyrl."""
    return written_language(first) == written_language(second)


def closest_language(code: str, served: Iterable[str]) -> str | None:
    """Of the served codes for the same language, the one of the nearest region."""
    same = [each for each in served if same_language(code, each)]
    if code in same:
        return code
    return min(same, key=lambda each: langcodes.tag_distance(code, each), default=None)


def base_language(code: str) -> str:
    """The first subtag, for a library whose data does not tell scripts or regions apart."""
    return code.replace("_", "-").partition("-")[0].lower()


@lru_cache(4096)
def language_tag(code: str) -> str | None:
    """A model's name for a language in BCP-47: `deu` and `deu_Latn` are both `de`."""
    if code in _IRREGULAR_CODES:
        return _IRREGULAR_CODES[code]
    return langcodes.standardize_tag(code, macro=True) if is_language_code(code) else None


def mozilla_languages(source: str, target: str) -> tuple[list[str], list[str]]:
    """What a model reads and writes, from Mozilla's codes. A list is empty for an unknown code.

    Its `hbs` is Bosnian, Croatian and Serbian together, which a model cannot be asked to tell apart
    when it writes.
    """
    sources = ["bs", "hr", "sr", "sr-Latn"] if source == "hbs" else [language_tag(source)]
    return list(filter(None, sources)), list(filter(None, [language_tag(target)]))


def require_language(code: str) -> str:
    if (tag := language_tag(code)) is None:
        raise SetupError(f"{code!r} is not a language code; use BCP-47, as in en or zh-Hant.")
    return tag
