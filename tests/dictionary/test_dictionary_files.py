import gzip
import io
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from dragoman.base.errors import SetupError
from dragoman.training.dictionary import ngrams
from dragoman.training.dictionary.monolingual import open_text
from dragoman.training.dictionary.pairs import Pair, read_pairs, write_pairs
from dragoman.training.dictionary.vectors import Vectors, read_vectors, write_vectors

WORDS = st.text("aé語1.,;'#\xa0", min_size=1, max_size=4)
PHRASES = st.lists(WORDS, min_size=1, max_size=3).map(" ".join)
NUMBERS = st.floats(allow_nan=False, allow_infinity=False, width=32)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "file"

    def save(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def written(write, value, *options):
    write(value, file := io.StringIO(), *options)
    return file.getvalue()


def binary(words, matrix, end=b"\n"):
    rows = (w.encode() + b" " + row.tobytes() + end for w, row in zip(words, matrix, strict=True))
    return b"%d %d\n" % matrix.shape + b"".join(rows)


@settings(max_examples=40)
@given(st.lists(WORDS, min_size=3, max_size=3, unique=True), arrays("f4", (3, 4), elements=NUMBERS))
def test_vectors_read_back_the_same_in_every_form(saved, words, matrix):
    matrix[2, 3] = 1  # or so few numbers might be valid text by chance
    text = written(write_vectors, Vectors(words, matrix))
    forms = [text, text.partition("\n")[2], "\ufeff" + text.replace("\n", " \r\n\r\n")]
    forms += [text.replace(" ", "\t"), gzip.compress(text.encode())]
    for form in [*forms, binary(words, matrix), binary(words, matrix, b"")]:
        vectors = read_vectors(saved(form))
        assert vectors.words == words
        assert np.array_equal(vectors.matrix, matrix)


def test_gensim_and_dragoman_read_each_other(saved):
    from gensim.models import KeyedVectors

    ours = Vectors(["été", "b"], np.random.default_rng(0).normal(size=(2, 5)).astype(np.float32))
    theirs = KeyedVectors.load_word2vec_format(path := saved(written(write_vectors, ours)))
    theirs.save_word2vec_format(str(path), binary=True)
    assert read_vectors(path).words == ours.words
    assert np.array_equal(read_vectors(path).matrix, ours.matrix)


def test_only_the_first_vector_of_a_wanted_word_is_read(saved, caplog):
    vectors = read_vectors(saved("9 2\na 1 2\nb nan 4\na 5 6\n"), only={"a"})
    assert (vectors.words, vectors.matrix.tolist()) == (["a"], [[1, 2]])
    assert "has 3 words, though its header says 9" in caplog.text


@pytest.mark.parametrize(
    ("read", "content", "message"),
    [
        (read_vectors, "", "has no vectors"),
        (read_vectors, "2 2\na 1 2\nb 1\n", "line 3: the word is not followed by 2 numbers"),
        (read_vectors, "a\nb\n", "line 1: the word is not followed by"),
        (read_vectors, "2 2\na 1 2\nb 0,5 1\n", "line 3: a value is not a number"),
        (read_vectors, "2 2\na 1 2\nb NaN 1\n", "'b' has a NaN"),
        (read_vectors, "2 2\na 1 2\nb 1e99 1\n", "'b' has a NaN or an infinity"),
        (read_vectors, b"2 2\na 1 2\n\xe9 1 1\n", "not UTF-8"),
        (read_vectors, binary("ab", np.ones((2, 3), "f4"))[:-4], "ends after 1 of 2 words"),
        (read_vectors, b"\xba\x16\x4f\x2f\x0c\0\0\0", "whole fastText model"),
        (read_pairs, "a\tb\nc\n", "line 2: this is not a pair"),
        (read_pairs, "dog,chien\ncat;chat\n", "line 1: this is not a pair"),
        (read_pairs, "red dog chien\n", "line 1: this is not a pair"),
        (read_pairs, "a\tb\tnoun\n", "line 1: 'noun' is not a number"),
        (ngrams.read_phrases, "\n \n", "has no phrases"),
        (ngrams.read_probabilities, "a 0.5\n", "line 1: there is no tab"),
        (ngrams.read_probabilities, "a\t0.5\nb\t12\n", "line 2: 12 is over 1"),
        (ngrams.read_probabilities, "a\tnan\n", "line 1: 'nan' is not a number"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(saved, read, content, message):
    with pytest.raises(SetupError, match=message):
        read(saved(content))


@given(st.dictionaries(st.tuples(PHRASES, PHRASES), st.none() | st.sampled_from([0, 0.25, 1])))
def test_pairs_read_back_the_same(saved, scored):
    pairs = [Pair(*sides, score) for sides, score in scored.items()]
    assert read_pairs(saved(written(write_pairs, pairs, True))) == pairs


@pytest.mark.parametrize(
    "content",
    [
        "\ufeffdog\tchien\r\n\t\r\n\r\ncat \t chat\t\r\ndog\tchien",
        "dog chien\ncat chat\n",
        'dog;chien;\n;;\n"cat"; chat\n',
        "dog,chien\ncat,chat\n",
        'Source\tTarget\tScore\n"dog"\t"chien"\n"cat"\t"chat"\n',
        "Note,Target,Source\nnoun,chien,dog\n,chat,cat\n",
        "sep=;\nFrench;English\nchien;dog\nchat;cat\n",
    ],
)
def test_dictionaries_as_people_save_them(saved, content):
    assert read_pairs(saved(content), "en", "fr") == [Pair("dog", "chien"), Pair("cat", "chat")]


def test_anything_after_a_phrases_tab_is_ignored(saved):
    assert ngrams.read_phrases(saved('\ufeffa  b \t7\tx\r\n\n"\n"c"')) == ["a b", '"', '"c"']


@settings(max_examples=8)
@given(st.lists(st.lists(st.sampled_from(["a", "B", "b", "c", ",", "7"]), max_size=12), max_size=9))
def test_ngrams_are_the_commonest_runs_of_words(saved, lines):
    lines, sizes = [["a"], *lines], (2, 4, 100)
    with open_text([saved("\n".join(map(" ".join, lines)))], "en") as text:
        found, shares = ngrams.top_ngrams(text, sizes), ngrams.word_probabilities(text)
    tokens = Counter(token.lower() for line in lines for token in line)
    assert shares == pytest.approx({word: n / tokens.total() for word, n in tokens.items()})
    for n, size in enumerate(sizes, 1):
        runs = (line[i : i + n] for line in lines for i in range(len(line) - n + 1))
        counts = Counter(" ".join(run).lower() for run in runs if all(map(str.isalpha, run)))
        own = {
            p: round(share * tokens.total()) for p, share in found.items() if p.count(" ") == n - 1
        }
        assert own.items() <= counts.items()
        assert list(own.values()) == [count for _, count in counts.most_common(size)]
