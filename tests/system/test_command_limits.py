"""Each limit of the offline commands from both sides, with memory and time capped."""

import resource

import pytest

from support.processes import run

MEMORY = 2 << 30
TABLE = "a ||| x ||| -0.1\na ||| y ||| -0.2\n"
JOSHUA = "tm = thrax -owner pt -maxspan 20 -path grammar\ntm_pt_0 1\n"
GLUE = "tm = thrax -owner glue -maxspan -1 -path glue\n"
RULES = "[GOAL] ||| <s> ||| <s> ||| 0\n[GOAL] ||| [GOAL,1] [X,2] ||| [GOAL,1] [X,2] ||| 0\n"
RULES += "[GOAL] ||| [GOAL,1] </s> ||| [GOAL,1] </s> ||| 0\n"


def words(count, word="a"):
    return " ".join([word] * count) + "\n"


def grammar(sentence, rule=""):
    rules = f"[X] ||| a ||| x ||| 0.5\n{rule}"
    return {"model": GLUE + JOSHUA, "glue": RULES, "grammar": rules, "in": sentence}


def with_gaps(count):
    gaps = " ".join(f"[X,{n}]" for n in range(1, count + 1))
    return grammar(f"b {words(8)}", f"[X] ||| b {gaps} ||| {gaps} ||| 0\n")


def of_order(order):
    orders = range(1, order + 1)
    head = "".join(f"ngram {n}=1\n" for n in orders)
    body = "".join(f"\n\\{n}-grams:\n-1\t{words(n, 'x')}" for n in orders)
    return {"model": TABLE, "lm": f"\\data\\\n{head}{body}\n\\end\\\n", "in": words(12)}


def with_distortion(limit):
    features = "Distortion\nPhraseDictionaryMemory name=TM num-features=1 path=table\n"
    ini = f"[distortion-limit]\n{limit}\n[feature]\n{features}[weight]\nTM= 1\nDistortion0= 1\n"
    return {"model": ini, "table": "a ||| x ||| 0.5\n", "in": words(80)}


DECODE = "decode --model model -i in --threads 1"
# The limit, the command, its files at a size, and what the refusal says.
LIMITS = {
    "a sentence": (1000, DECODE, lambda n: {"model": TABLE, "in": words(n)}, "1001 words"),
    "a parsed sentence": (200, DECODE, lambda n: grammar(words(n)), "201 words"),
    "distortion": (63, DECODE, with_distortion, "63 or less"),
    "a rule": (
        255,
        DECODE,
        lambda n: {"model": f"{words(n)[:-1]} ||| {words(n, 'x')[:-1]} ||| -1\n", "in": words(255)},
        "more than 255 words",
    ),
    "gaps": (8, DECODE, with_gaps, "from 1 to 8"),
    "the order": (10, f"{DECODE} --lm lm", of_order, "order supported is 10"),
    "a scored sentence": (
        16,
        "score in out --model model",
        lambda n: {"model": TABLE, "in": words(n), "out": words(n, "x")},
        "more than 2,000,000 steps",
    ),
    "an aligned line": (
        1000,
        "align in out",
        lambda n: {"in": words(n), "out": words(1000, "x")},
        "over 1000 tokens",
    ),
}


@pytest.mark.parametrize("name", LIMITS)
def test_a_limit_is_served_and_one_more_is_refused(tmp_path, name):
    limit, command, files, message = LIMITS[name]

    def at(size):
        for file, content in files(size).items():
            (tmp_path / file).write_text(content)
        return run(*command.split(), cwd=tmp_path, timeout=120, preexec_fn=capped)

    done = at(limit)
    assert (done.returncode, done.stdout.count("\n")) == (0, 1), done.stderr
    done = at(limit + 1)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


def test_too_little_memory_is_said_in_a_sentence(tmp_path):
    (tmp_path / "model").write_text(TABLE)
    options = "--model", "model", "--pop-limit", 100_000, "--n-best", 2
    done = run("decode", *options, input=words(1000), cwd=tmp_path, timeout=120, preexec_fn=capped)
    assert done.stderr.startswith("Error: This ran out of memory")


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
