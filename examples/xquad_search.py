"""English questions against German paragraphs in a real search engine, by MRR@10.

    dragoman distill english-text.txt --from en --to de -o en-de
    dragoman serve --model google-t5/t5-small --model en-de
    python examples/xquad_search.py FOLDER_WITH_XQUAD

XQuAD is by Artetxe, Ruder and Yogatama. Every fourth article is for choosing settings (--dev); the
rest are reported. It needs `pip install tantivy`.
"""

import argparse
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tantivy

from dragoman.client import Client

FIELDS = {"en": ["body_en"], "de": ["body"]}


def read_paragraphs(path):
    """Each is its article's number, its text and its questions."""
    return [
        (number, paragraph["context"], [each["question"] for each in paragraph["qas"]])
        for number, article in enumerate(json.loads(path.read_text("utf-8"))["data"])
        for paragraph in article["paragraphs"]
    ]


class Search:
    """BM25 with one German analyser, for documents and for every kind of query."""

    def __init__(self, texts):
        schema = tantivy.SchemaBuilder()
        schema.add_integer_field("number", stored=True)
        schema.add_text_field("body", tokenizer_name="german")
        schema.add_text_field("body_en")  # for English documents, of which this index has none
        self._index = tantivy.Index(schema.build())
        analyser = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
        for step in (
            tantivy.Filter.lowercase(),
            tantivy.Filter.stopword("german"),
            tantivy.Filter.stemmer("german"),
        ):
            analyser = analyser.filter(step)
        self._index.register_tokenizer("german", analyser.build())
        writer = self._index.writer(num_threads=1)
        for number, text in enumerate(texts):
            writer.add_document(tantivy.Document(number=number, body=text))
        writer.commit()
        self._index.reload()

    def reciprocal_rank(self, query, wanted):
        searcher = self._index.searcher()
        parsed, _ = self._index.parse_query_lenient(query, ["body"])
        hits = [
            searcher.doc(address)["number"][0] for _, address in searcher.search(parsed, 10).hits
        ]
        return 1 / (hits.index(wanted) + 1) if wanted in hits else 0


def as_words(text):
    return "".join(each if each.isalnum() else " " for each in text).lower()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--server", default="localhost:50051")
    parser.add_argument("--dev", action="store_true")
    arguments = parser.parse_args()
    english, german = (read_paragraphs(arguments.folder / f"xquad.{x}.json") for x in ("en", "de"))
    search = Search(text for _, text, _ in german)
    questions = [
        (number, *pair)
        for number, (ours, theirs) in enumerate(zip(english, german, strict=True))
        if (ours[0] % 4 == 0) == arguments.dev
        for pair in zip(ours[2], theirs[2], strict=True)
    ]
    with Client(arguments.server) as client, ThreadPoolExecutor(32) as callers:
        results = list(
            callers.map(lambda q: client.translate_query(q[1], source="en", target="de"), questions)
        )
    queries = {
        "no translation": [as_words(question) for _, question, _ in questions],
        "best translation alone": [
            as_words(each.translations["de"][0].best.text) for each in results
        ],
        "full query": [each.lucene(fields=FIELDS) for each in results],
        "German questions": [as_words(question) for _, _, question in questions],
    }
    print(f"MRR@10 over {len(questions)} questions")
    for name, texts in queries.items():
        ranks = [
            search.reciprocal_rank(text, q[0]) for text, q in zip(texts, questions, strict=True)
        ]
        print(f"{sum(ranks) / len(ranks):.3f}  {name}")


if __name__ == "__main__":
    main()
