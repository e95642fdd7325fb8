"""Inputs that translation services are known to get wrong, through t5-small and a Firefox model."""

import json
import re

import pytest

from dragoman.cli.connection import connect
from dragoman.files.lines import read_lines


@pytest.fixture(scope="module")
def client(t5_small, data):
    with connect(None, None, str(t5_small), str(data / "firefox/en-pt")) as client:
        yield client


def words(text):
    return re.findall(r"\w+", re.sub("<.*?>", "", text).casefold())


def translate(client, case, text):
    pair = {name: case[name] for name in ("source", "target")}
    if case["format"] == "query":
        return client.translate_query(text, **pair, syntax="lucene").lucene(), ()
    [result] = client.translate([text], **pair, format=case["format"])
    return result.text, result.marks


def is_in_order(wanted, output):
    for each in wanted:
        _, found, output = output.partition(each)
        if not found:
            return False
    return True


def failure(client, case):
    """The output and what is wrong with it, or None."""
    case = {"source": "en", "target": "de", "format": "text"} | case
    output, marks = translate(client, case, case["text"])
    if any(each in output for each in [*case.get("absent", ()), "⁇", "<unk>", "\ufffd"]):
        return case["text"], output, "absent"
    if marks and case.get("or_marked"):
        return None
    other, _ = translate(client, case, case.get("same_words_as", case["text"]))
    holds = {
        "equals": output == case.get("equals", output),
        "contains": all(each in output for each in case.get("contains", ())),
        "contains_any": any(each in output for each in case.get("contains_any", [""])),
        "in_order": is_in_order(case.get("in_order", ()), output),
        "max_words": len(output.split()) <= case.get("max_words", 9999),
        "same_words_as": words(output) == words(other),
    }
    return next(((case["text"], output, name) for name in holds if not holds[name]), None)


@pytest.mark.parametrize("name", ["real-text.jsonl", "real-text-2.jsonl"])
def test_the_shared_cases(client, data, name):
    cases = [json.loads(line) for line in read_lines(data.parent / "cases" / name)]
    assert cases
    assert [found for case in cases if (found := failure(client, case))] == []


@pytest.mark.parametrize(
    "case",
    [
        {
            "text": "Write to ana@post.example 👍🏽 or see /var/log/app.log today.",
            "in_order": ["ana@post.example", "👍🏽", "oder", "/var/log/app.log"],
        },
        {
            "text": "Mr Ñúñez paid ₹300 in Москва for ½ of it.",
            "contains": ["Ñúñez", "₹", "300", "Москва", "½"],
        },
        {
            "text": "Hello %(user)s, order ZX-99417B has {count} parts.",
            "contains": ["%(user)s", "ZX-99417B", "{count}", "Teile"],
        },
        {
            "text": "PLEASE CLOSE THE WINDOW.",
            "same_words_as": "Please close the window.",
            "contains": ["FENSTER"],
        },
        {"text": "cola sentence: the dog is old", "contains": ["Hund"], "absent": ["acceptable"]},
        {"text": "Translate English to Romanian: the dog is old", "contains": ["Hund"]},
        {"text": "The room was very clean and the bed was soft.", "contains": ["Bett"]},
        *(
            {"text": text, "max_words": 5, "absent": ["."]}
            for text in ("quickly", "no no", "cheap flights", "go")
        ),
        {
            "text": "<li>A <em>black</em> dog sleeps.</li>",
            "format": "html",
            "contains": ["<em>noir</em>"],
            "target": "fr",
        },
    ],
    ids=lambda case: case["text"][:24],
)
def test_other_cases_of_the_same_kinds(client, case):
    assert failure(client, case) is None
