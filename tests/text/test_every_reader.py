"""Every reader of users' files, on a sample as editors save it and on seeded damage to it."""

import json
import random
import re
from pathlib import Path

import pytest

from dragoman.base.errors import SetupError
from dragoman.cli.backups import read_backup
from dragoman.cli.translating.items import read_fields
from dragoman.cli.translating.section_files import read_documents
from dragoman.gateway.drift.reference_sets import read_reference_sets
from dragoman.gateway.settings import GatewaySettings
from dragoman.phrase.decoder import Decoder
from dragoman.phrase.formats import load_model
from dragoman.runtime.settings import load_settings
from dragoman.text.glossary_files import read_glossary
from dragoman.text.query import QuerySyntaxError, lucene_parts
from dragoman.training.dictionary.ngrams import read_phrases, read_probabilities
from dragoman.training.dictionary.pairs import read_pairs
from dragoman.training.dictionary.vectors import read_vectors
from dragoman.training.neural.sections import monolingual_sections
from dragoman.training.neural.topics import Topics
from dragoman.training.parallel_text import ParallelText


def decoded(config):
    def read(path):
        [best] = Decoder(load_model(path.with_name(config))).decode(["a", "b", "c"])
        return list(best.words), best.score

    return read


def references(path):
    given = {"name": "set", "source": "en", "target": "de", "path": path}
    return read_reference_sets(GatewaySettings(reference_sets=[given]))


def pairs(path):
    return [pair for pair in ParallelText((path,), "en", "de") if any(pair)]


UNIT = '<tu><tuv xml:lang="en"><seg>a <ph>x</ph>b</seg></tuv><tuv lang="DE"><seg>c</seg></tuv></tu>'
GLOSSARY = {"name": "shop", "entries": [{"source": "a", "target": "b"}]}


def fields(path):
    items, _ = read_fields(str(path), ["text"], path.suffix == ".csv")
    return [each.fill(each.texts).splitlines() for each in items if each.fill]


FILES = {
    "config.toml": (
        'port = 1\nredis = "redis://a:1/0"\n[[models]]\npath = "m"\npairs = ["en-de"]\n',
        lambda path: load_settings(path, {}),
    ),
    "glossary.csv": ('source,target,kind\n"a, b",c,\nd,,keep\ne,f,query\n', read_glossary),
    "references.tsv": ("en\tde\nThe dog.\tDer Hund.\nA cat.\tEine Katze.\n", references),
    "corpus.tsv": ('a b\tc d\n"e ""f"""\tg\n', pairs),
    "corpus.tmx": (f'<?xml version="1.0"?>\n<tmx><body>\n{UNIT}\n</body></tmx>\n', pairs),
    "sections.tsv": (
        "doc\tLife\tOne.\ndoc\tLife\tTwo.\ndoc\tWork\tThree.\n",
        lambda path: list(monolingual_sections(path, "en", None, None, Topics())),
    ),
    "topics.csv": ("heading,topic\nearly life,youth\n*,other\n", lambda p: Topics.read(str(p))),
    "records.jsonl": (
        '{"text": "a", "n": [1]}\n{"text": null}\n',
        fields,
    ),
    "catalogue.csv": ('id,text\n1,"a, ""b""\nc"\n2,\n', fields),
    "documents.jsonl": (
        '{"sections": ["a", ["b"], {"text": "c"}, {"sentences": ["d"]}]}\n',
        lambda path: [each.texts for each in read_documents(str(path))[0] if each.record],
    ),
    "backup.json": (
        json.dumps({"format_version": 1, "records": [{"glossary": GLOSSARY}]}, indent=1),
        lambda path: read_backup(str(path)),
    ),
    "dictionary.tsv": ("a b\tc\t0.5\nd\te\n", read_pairs),
    "phrases.txt": ("a b\nc\n", read_phrases),
    "probabilities.tsv": ("a\t0.25\nb\t1e-3\n", read_probabilities),
    "words.vec": ("2 2\na 0.5 -1\nb 1 2\n", lambda path: read_vectors(path).matrix.tolist()),
    "moses.ini": (
        "[distortion-limit]\n2\n[feature]\nUnknownWordPenalty\nDistortion\n"
        "PhraseDictionaryMemory name=TM num-features=2 path=table table-limit=5\n"
        "LexicalReordering name=LR num-features=3 type=wbe-msd-backward-fe-allff path=turns\n"
        "KENLM name=LM order=2 path=lm.arpa\n"
        "[weight]\nTM= 1 0.5\nLM= 1\nLR= 1 1 1\nDistortion0= 0.1\n",
        decoded("moses.ini"),
    ),
    "table": ("a b ||| x y ||| 0.5 1 ||| 0-0 1-1\nc ||| y ||| 1 0.1\n", decoded("moses.ini")),
    "turns": ("a b ||| x y ||| 0.2 0.3 0.5\n", decoded("moses.ini")),
    "lm.arpa": (
        "\\data\\\nngram 1=5\nngram 2=2\n\n\\1-grams:\n-2\t<unk>\n-99\t<s>\t-0.5\n-1\t</s>\n"
        "-1\tx\t-0.2\n-1\ty\t-0.3\n\n\\2-grams:\n-0.4\t<s> x\n-0.3\tx y\n\n\\end\\\n",
        decoded("moses.ini"),
    ),
    "joshua.config": (
        "tm = thrax -owner pt -maxspan 3 -path grammar\npop-limit = 10\n"
        "feature-function = OOVPenalty\n"
        "feature-function = LanguageModel -lm_order 2 -lm_file lm.arpa\n"
        "lm_0 0.7\ntm_pt_0 1\nOOVPenalty 0.05\n",
        decoded("joshua.config"),
    ),
    "grammar": (
        "[X] ||| a [X,1] ||| [X,1] x ||| 0.5\n[X] ||| b c ||| y ||| 1\n",
        decoded("joshua.config"),
    ),
}
STRAYS = [
    *'\t\n ,;|="[]{}\\-0',
    "",
    "|||",
    "-1",
    "9" * 20,
    "1e999",
    "nan",
    "null",
    "é",
    "[X,2]",
    "²",
]


def damaged(text, chance):
    parts = re.findall(r"(?s)\w+|.", text)
    for _ in range(chance.randint(1, 2)):
        place = chance.randrange(len(parts))
        parts[place] = chance.choice([*STRAYS, *chance.choices(parts, k=8)])
    return "".join(parts[: None if chance.random() < 0.9 else chance.randrange(len(parts))])


@pytest.fixture
def folder(tmp_path):
    for name, (text, _) in FILES.items():
        Path(tmp_path, name).write_text(text)
    return tmp_path


@pytest.mark.parametrize("name", FILES)
def test_a_file_reads_the_same_however_it_was_saved(folder, name):
    (text, read), path = FILES[name], folder / name
    clean = read(path)
    assert clean
    for saved in "\ufeff" + text.replace("\n", "\r\n"), text.rstrip("\n"), text + "\n\n":
        path.write_bytes(saved.encode())
        assert read(path) == clean


@pytest.mark.parametrize("name", FILES)
def test_damage_gives_a_result_or_a_message(folder, name):
    (text, read), path, chance, refused = FILES[name], folder / name, random.Random(name), 0
    for saved in ["", "\0", *(damaged(text, chance) for _ in range(150))]:
        path.write_text(saved)
        try:
            read(path)
        except SetupError:
            refused += 1
        except Exception as error:
            pytest.fail(f"{error!r} on {saved!r}")
    assert refused


def test_a_damaged_query_is_parsed_or_refused():
    chance, outcomes = random.Random(0), set()
    for _ in range(500):
        query = damaged('title:"red shoe"~2^3 AND -(a b* OR c~1) size:[1 TO 5} /r.x/ \\+d', chance)
        try:
            outcomes.add(bool(lucene_parts(query, ["size"])))
        except QuerySyntaxError:
            outcomes.add("refused")
    assert outcomes >= {True, "refused"}
