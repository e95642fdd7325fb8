"""Language codes as workers announce them."""

from functools import lru_cache

from langcodes import standardize_tag, tag_is_valid

from dragoman.base.errors import SetupError

# Not registered, merged with another language, or in a script that callers would not name.
_IRREGULAR_CODES = {"ns": "nso", "twi_Latn": "tw", "kor_Hang": "ko"}


@lru_cache(4096)
def language_tag(code: str) -> str | None:
    """A model's name for a language in BCP-47: `deu` and `deu_Latn` are both `de`."""
    if code in _IRREGULAR_CODES:
        return _IRREGULAR_CODES[code]
    return standardize_tag(code, macro=True) if tag_is_valid(code) else None


def require_language(code: str) -> str:
    if (tag := language_tag(code)) is None:
        raise SetupError(f"{code!r} is not a language code; use BCP-47, as in en or zh-Hant.")
    return tag
