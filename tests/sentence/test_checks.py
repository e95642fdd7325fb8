"""The checks that every engine shares: what they must flag, and what they must let pass."""

import pytest
from babel.numbers import format_decimal
from hypothesis import given, settings
from hypothesis import strategies as st

from dragoman.files.lines import read_lines
from dragoman.sentence.checks import TranslationChecker
from dragoman.sentence.n_best import join_parts
from dragoman.sentence.title_case import from_title_case, with_own_case
from dragoman.sentence.word_frequencies import zipf_frequencies
from dragoman.v1.translation_pb2 import Hypothesis, Mark


def marks(source, output, languages=("en", "de"), is_retry=False, **more):
    found = TranslationChecker(source, languages, **more).check(output, is_retry).marks
    return " ".join(sorted(Mark.Name(mark).removeprefix("MARK_") for mark in found))


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("It costs 1,250.50 on the 3rd at 5 pm.", "Es kostet 1 250,50 am 3. um 17 Uhr.", ""),
        ("Rooms 11 and 111", "Zimmer 111 und", "INCOMPLETE"),
        ("Buy the XR500 now", "Kaufe das XR 50 jetzt", "CHANGED_AMOUNT INCOMPLETE"),
        ("Buy the XR500 now", "Kaufe das XR 500 jetzt", "INCOMPLETE"),
        ("slowly", "langsam langsam", "UNFINISHED"),
        ("very very slowly", "sehr sehr langsam", ""),
        ("We saw the people who came.", "Wir sahen die, die kamen.", ""),
        ("We saw the people who came.", "Wir sahen die Leute die Leute.", "UNFINISHED"),
        ("The room was very clean.", "The room was very clean.", "UNTRANSLATED"),
        ("Room 11 is cold.", "Room 11 is cold.", "UNTRANSLATED"),
        ("Hotel Adlon in Berlin.", "Hotel Adlon in Berlin.", ""),
        ("New York Times Building", "New York Times Building", ""),
        ("word", ".", "UNTRANSLATED"),
        ("Fantastic coffee!", "Fantastic coffee!", "UNTRANSLATED"),
        ("laptop", "Laptop", ""),
        ("Con: spotty service.", "Con: spotty service.", "UNTRANSLATED"),
        ("The house is very small.", "La maison est très petite.", "WRONG_LANGUAGE"),
        ("UPS", "unterbrechungsfreie Stromversorgung", ""),
    ],
)
def test_faults(source, output, expected):
    assert marks(source, output) == expected


@pytest.mark.parametrize(
    ("source", "target", "wrong", "right", "replacement"),
    [
        ("Over £50 only", "de", "Nur über 50 Euro", "Nur über 50 Pfund", "£50"),
        ("It is 8 feet high", "de", "Es ist 8 Meter hoch", "Es ist acht Fuß hoch", "8 Fuß"),
        ("It is 2.5 miles", "fr", "C'est 2,5 km", "C'est 2,5 miles", "2,5 miles"),
        ("She is ninety-six", "de", "Sie ist neunzig", "Sie ist sechsundneunzig", "96"),
        ("It has forty-nine", "de", "Es hat 41", "Es hat 49", "49"),
        ("4.2 million people", "zh", "42万人口之多", "420万人口之多", "4,200,000"),
        (
            "It cost $3 million",
            "es",
            "Costó 3 millones de euros",
            "Costó 3 millones de dólares",
            "$3.000.000",
        ),
        ("Size 10 £25", "de", "Größe 10 €25", "Größe 10 25 £", "£25"),
        ("At 11.00 today", "de", "Heute um 11:04", "Heute um 11:00", "11.00"),
        ("Formula 1, seven times", "pt", "Fórmula 7, sete vezes", "Fórmula 1, sete vezes", "1"),
        ("on 1 January", "ja", "1月9日に", "1月1日に", "1"),
        ("It weighs 12 kg", "hi", "इसका वजन १३ किलो है", "इसका वजन १२ किलो है", "12 kg"),
    ],
)
def test_an_amount_keeps_its_value_and_its_measure(source, target, wrong, right, replacement):
    checker = TranslationChecker(source, ("en", target))
    assert marks(source, wrong, ("en", target)) == "CHANGED_AMOUNT"
    assert [" ".join(each.text.split()) for each in checker.check(wrong).missing] == [replacement]
    assert marks(source, right, ("en", target)) == ""


@pytest.mark.parametrize(
    ("source", "output", "mended"),
    [
        ("Save £1,299.99", "Spare £1.299.99", "Spare £1.299,99"),
        ("It is $1,299.", "Es ist $1,299.", "Es ist $1.299."),
        ("It is ₹1,50,000", "Es ist ₹150,000", "Es ist ₹150.000"),
        ("It is 1,299 m", "Es ist 1 299 m", "Es ist 1 299 m"),
        ("Python 3.11 is 2.5% up", "Python 3.11 ist 2.5% mehr", "Python 3.11 ist 2,5% mehr"),
        ('He said: "Go."', "Er sagte: „Geh.", "Er sagte: „Geh.“"),
        ("Wall Street Journal", "Wall Street Journal (englisch)", "Wall Street Journal"),
    ],
)
def test_what_is_mended(source, output, mended):
    assert TranslationChecker(source, ("en", "de")).mended(Hypothesis(text=output)).text == mended


@settings(max_examples=300)
@given(
    st.lists(st.decimals(13, 10**8, places=2), min_size=2, max_size=2, unique=True),
    st.permutations(["en", "de", "fr", "hi", "ja", "ru", "pt", "de-CH"]),
)
def test_a_price_passes_in_any_notation_and_no_other_does(prices, languages):
    def written(price, language):
        return f"${format_decimal(price, locale=language.replace('-', '_'))}"

    checker = TranslationChecker(written(prices[0], languages[0]), tuple(languages[:2]))
    same, other = (checker.check(written(each, languages[1])).missing for each in prices)
    assert (bool(same), bool(other)) == (False, True)


@settings(max_examples=500)
@given(
    st.lists(
        st.lists(st.sampled_from([*"0159.,:$€万 -İ²٣", "two", "million", "km", "XQ1"])).map(
            "".join
        ),
        min_size=2,
        max_size=2,
    ),
    st.permutations(["en", "zh", "ar", "tlh"]),
)
def test_whatever_is_missing_lies_in_the_source(texts, languages):
    checker = TranslationChecker(texts[0], tuple(languages[:2]))
    verdict = checker.check(checker.mended(Hypothesis(text=texts[1])).text)
    assert all(0 <= start < end <= len(texts[0]) for start, end, _ in verdict.missing)


def test_a_word_of_the_models_other_language_is_caught():
    assert marks("Fresh bread", "Brot frais", ("en", "fr"), rivals=["de"]) == "WRONG_LANGUAGE"
    assert marks("Fresh bread", "Pain frais", ("en", "fr"), rivals=["de"]) == ""


@pytest.mark.parametrize("target", ["de", "fr", "pt", "nl", "ru", "tr"])
def test_no_common_word_of_the_target_is_taken_for_another_language(target):
    rivals = [each for each in ("de", "fr", "ro") if each != target]
    words = list(zipf_frequencies(target))[:1000]
    found = {word: marks("Xyz.", f"{word}.", ("en", target), rivals=rivals) for word in words}
    assert [word for word in found if "WRONG_LANGUAGE" in found[word]] == []


def test_a_compound_is_no_loop():
    assert marks("Kinderfahrradhelm", "children's bicycle helmet", ("de", "en")) == ""


def test_a_retry_cannot_pass_by_being_short():
    assert marks("The fries were great too.", "Auch gut.", is_retry=True) == "INCOMPLETE"


def test_at_most_one_in_fifty_of_peoples_translations_is_flagged(data):
    english, worst = list(read_lines(data / "flores/dev.en")), {}
    for path in (data / "flores").glob("dev.*"):
        if (language := path.suffix[1:]) != "en":
            pairs = list(zip(english, read_lines(path), strict=True))
            worst[language] = max(
                sum(bool(marks(a, b, ("en", language))) for a, b in pairs),
                sum(bool(marks(b, a, (language, "en"))) for a, b in pairs),
            )
    assert len(worst) == 33
    assert {each: count for each, count in worst.items() if count > 0.02 * len(english)} == {}


@pytest.mark.parametrize(
    ("title", "languages", "lowered"),
    [
        ("Bosch Rotak 32 Lawn Mower", ("en", "de"), "Bosch Rotak 32 lawn mower"),
        ("Bill Gates", ("en", "de"), "Bill Gates"),
        ("We walked through Green Park.", ("en", "de"), "We walked through Green Park."),
        ("Rote Schuhe", ("de", "en"), "Rote Schuhe"),
    ],
)
def test_titles(title, languages, lowered):
    assert from_title_case(title, languages, lambda word: word == "Mower") == lowered
    assert with_own_case(lowered, title, lowered) == title


def test_parts_are_joined_as_the_target_language_joins_them():
    def joined(first, second, language):
        parts = [[Hypothesis(text=first)], [Hypothesis(text=second)]]
        return join_parts("a, b", ["a,", "b"], parts, 1, language)[0].text

    assert joined("你好，", "再见", "zh") == "你好，再见"
    assert joined("New", "York", "ja") == "New York"
    assert joined("да,", "нет", "ru") == "да, нет"
