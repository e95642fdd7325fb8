import json
import os
import socket

import pytest

from dragoman.base.errors import SetupError
from dragoman.runtime.settings import load_settings
from support.processes import Processes, run

ENGLISH = "The house is small.\n\n  The dog is old.\n12-34\n"
GERMAN = "Das Haus ist klein.\n\n  Der Hund ist alt.\n12-34\n"
PAIR = ["--from", "en", "--to", "de"]


@pytest.fixture(scope="module")
def translate(tmp_path_factory, t5_small):
    with Processes(tmp_path_factory.mktemp("serve")) as processes:
        variables = os.environ | {"DRAGOMAN_MAX_TEXT_BYTES": "100"}
        address = processes.dragoman("serve", env=variables).address

        def translate(*more, **options):
            pair = PAIR[:2] if "--to" in more else PAIR
            return run("translate", "--server", address, *pair, *more, **options)

        yield translate


def one_line_error(done):
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    [error] = [line for line in done.stderr.splitlines() if line.startswith("Error: ")]
    assert done.stderr.endswith(error + "\n")
    return error


def test_translate_needs_no_server(t5_small):
    done = run("translate", *PAIR, "The house is small.", "The dog is old.")
    assert done.stdout == "Das Haus ist klein.\nDer Hund ist alt.\n"
    [warning] = done.stderr.splitlines()  # the tests' registry does not exist
    assert "Using google-t5/t5-small" in warning


def test_a_page_in_pieces_comes_out_as_it_would_whole(t5_small, tmp_path):
    page = "<ul>" + "<li>The <b>red</b> house<li translate=no><p>The dog</p>" * 1500 + "</ul>"
    (path := tmp_path / "page.html").write_text(page)
    command = "translate", *PAIR, "--model", t5_small, "-i", path
    in_pieces, whole = run(*command).stdout, json.loads(run(*command, "--json").stdout)["text"]
    assert in_pieces == whole == page.replace("The <b>red</b> house", "Das <b>rote</b> Haus")


def test_a_markdown_file_is_read_as_markdown(translate, tmp_path):
    page = "# {}\n\n{}(https://example.com/small).\n\n```\nthe house\n```\n"
    (path := tmp_path / "page.md").write_text(
        page.format("The house", "The **red** house\nis [small]")
    )
    assert translate("-i", path).stdout == page.format("Das Haus", "Das **rote** Haus ist [klein]")


@pytest.mark.parametrize(
    "saved",
    [ENGLISH, "\ufeff" + ENGLISH.replace("\n", "\r\n"), ENGLISH.replace("\n", "\r"), ENGLISH[:-1]],
    ids=["plain", "windows", "carriage returns", "no last line break"],
)
def test_a_file_gives_one_line_for_each_line_even_in_place(translate, tmp_path, saved):
    path = tmp_path / "text"
    path.write_bytes(saved.encode())
    assert translate("-i", path, "-o", path).returncode == 0
    assert path.read_text() == GERMAN
    assert list(tmp_path.iterdir()) == [path]


def test_standard_input_and_json(translate):
    assert translate(input=ENGLISH).stdout == GERMAN
    assert translate(input="").stdout == ""
    record = json.loads(translate("--n-best", 2, "The house is small.").stdout)
    assert record["text"] == record["hypotheses"][0]["text"] == "Das Haus ist klein."
    assert (record["engine"], record["model"]) == ("neural", "google-t5/t5-small")


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 2), ("utf-16", 1), ("utf-16-le", 1)])
def test_another_encoding_is_named_and_the_old_output_kept(translate, tmp_path, encoding, line):
    (tmp_path / "in").write_bytes("Tea\nA café\n".encode(encoding))
    (tmp_path / "out").write_text("earlier work")
    error = one_line_error(translate("-i", tmp_path / "in", "-o", tmp_path / "out"))
    assert f"line {line}, is not UTF-8" in error
    assert (tmp_path / "out").read_text() == "earlier work"


def test_a_failed_line_keeps_its_place(translate):
    done = translate(input=f"The dog is old.\n{'a' * 101}\nThe dog is old.\n")
    assert (done.returncode, done.stdout) == (1, "Der Hund ist alt.\n\nDer Hund ist alt.\n")
    assert done.stderr.startswith("Line 2: The text has 101 bytes")


def test_mistakes_get_one_sentence(translate, tmp_path):
    assert "en to de, en to fr, en to ro" in one_line_error(translate("--to", "ja", "a"))
    assert "Cannot read" in one_line_error(translate("-i", tmp_path / "absent"))
    assert "Cannot write" in one_line_error(translate("a", "-o", tmp_path / "absent" / "out"))
    assert "not a folder" in one_line_error(run("translate", *PAIR, "--model", "./absent", "a"))
    assert "give --redis" in one_line_error(run("worker"))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = run("serve", "--metrics-port", taken.getsockname()[1])
    assert "another --metrics-port" in one_line_error(done)


def test_flags_beat_variables_and_variables_beat_the_file(tmp_path, monkeypatch):
    path = tmp_path / "dragoman.toml"
    lines = ["port = 1", "threads = 1", "max_texts = 1", "[[models]]", 'path = "a"', 'name = "b"']
    path.write_bytes(("\ufeff" + "\r\n".join(lines)).encode())
    monkeypatch.setenv("DRAGOMAN_PORT", "2")
    monkeypatch.setenv("DRAGOMAN_THREADS", "2")
    settings = load_settings(path, {"port": 0, "threads": None, "models": ()})
    assert (settings.port, settings.threads, settings.max_texts) == (0, 2, 1)
    assert [(model.path, model.name) for model in settings.models] == [("a", "b")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("prot = 1", "Bad prot in .*: there is no such setting"),
        ("port = 70000", "Bad port in .*65535"),
        ("port =", "not valid TOML.*line 1|not valid TOML.*end of document"),
        ("cache_ttl_seconds = inf", "Bad cache_ttl_seconds"),
        ('device = "tpu"', "'auto', 'cpu' or 'cuda'"),
        ('redis = "user:hunter2@localhost"', "a URL such as redis://localhost:6379/0.$"),
        ('[[models]]\npath = "a"\npairs = ["english"]', "Bad models.0.pairs.0"),
    ],
)
def test_a_bad_config_names_the_setting(tmp_path, content, message):
    (tmp_path / "bad.toml").write_text(content)
    with pytest.raises(SetupError, match=message) as failure:
        load_settings(tmp_path / "bad.toml", {})
    assert "hunter2" not in str(failure.value)
