"""Language codes, and the one rule for when two of them name the same language."""

from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

import langcodes
from langcodes.registry_parser import parse_registry

from dragoman.base.errors import SetupError

_LONGEST_CODE = 35
# Not registered, merged with another language, or in a script that callers would not name.
_IRREGULAR_CODES = {
    "ns": "nso",
    "pob": "pt-BR",
    "twi_Latn": "tw",
    "kor_Hang": "ko",
    "pbt_Arab": "ps",
    "quy_Latn": "qu",
    "fuv_Latn": "ff",
}
# The usual written form of a macrolanguage, where CLDR does not say which that is.
_MACROLANGUAGES = {"nb": "no", "pbt": "ps", "quy": "qu", "fuv": "ff"}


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
    language = _MACROLANGUAGES.get(language, language)
    likeliest = stated.update_dict({"language": language}).maximize()
    return WrittenLanguage(language, likeliest.script or "")


def same_language(first: str, second: str) -> bool:
    """True for en and en-US, and false for zh-Hant and zh-Hans or for sr-Latn and sr-Cyrl."""
    return written_language(first) == written_language(second)


def closest_language(code: str, served: Iterable[str]) -> str | None:
    """Of the served codes for the same language, the one of the nearest region."""
    same = [each for each in served if same_language(code, each)]
    if code in same:
        return code
    region = langcodes.get(code).territory

    def remoteness(other: str) -> tuple[bool, int, bool]:
        """Of two that are equally far, a code for no region is safer than one for another."""
        others_region = langcodes.get(other).territory
        is_named = region is not None and region == others_region
        return not is_named, langcodes.tag_distance(code, other), others_region is not None

    return min(same, key=remoteness) if len(same) > 1 else next(iter(same), None)


def base_language(code: str) -> str:
    """The first subtag, for a library whose data does not tell scripts or regions apart."""
    return code.replace("_", "-").partition("-")[0].lower()


@lru_cache(4096)
def language_tag(code: str) -> str | None:
    """A model's name for a language in BCP-47: `deu` and `deu_Latn` are both `de`."""
    if code in _IRREGULAR_CODES:
        return _IRREGULAR_CODES[code]
    return langcodes.standardize_tag(code, macro=True) if is_language_code(code) else None


def shortest_tag(tag: str) -> str:
    """The tag without its script, if that goes without saying: zh-Hans is zh."""
    short = str(langcodes.get(tag).update_dict({"script": None}))
    return short if same_language(short, tag) else tag


def is_language_group(tag: str) -> bool:
    """Whether the code names no one language, as `mul` and `gmq` (North Germanic) do."""
    return base_language(tag) in _group_codes()


@cache
def _group_codes() -> frozenset[str]:
    entries = parse_registry()  # IANA's, which comes with the library
    return frozenset(x["Subtag"] for x in entries if x.get("Scope") in ("collection", "special"))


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
