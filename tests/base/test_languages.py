import itertools

import pytest

from dragoman.base.languages import same_language

GROUPS = [
    "en en-US EN en_gb eng",
    "zh zh-CN zh-Hans cmn",
    "zh-Hant zh-TW zh-HK",
    "sr sr-Cyrl sr-RS",
    "sr-Latn sh",
    "no nb nb-NO",
    "tl fil",
    "he iw",
    "de de-CH",
    *["nn", "lb", "hr", "bs", "yue"],
]
CODES = [(code, group) for group in GROUPS for code in group.split()]


@pytest.mark.parametrize("group", GROUPS)
def test_a_language_is_the_same_in_any_region_but_not_in_another_script(group):
    for code, (other, others_group) in itertools.product(group.split(), CODES):
        assert same_language(code, other) == (group == others_group), (code, other)
