"""The plain install, which has none of the extras' libraries, and the client's own wheel."""

import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
WITHOUT_EXTRAS = """
import ctypes, sys
for name in "torch triton duckdb gensim matplotlib pyarrow scipy threadpoolctl".split():
    sys.modules[name] = None
load = ctypes.CDLL
ctypes.CDLL = lambda name, *a, **k: None if name == "libcuda.so.1" else load(name, *a, **k)
from dragoman.cli.main import main
main()
"""
TRANSLATE = "translate", "--from", "en", "--to", "de", "The house is small."


def plain(*arguments, **options):
    """A command on a machine that has a card's driver, and none of the extras."""
    command = [sys.executable, "-c", WITHOUT_EXTRAS, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_a_neural_model_runs_on_the_cpu_and_says_that_there_is_a_card(t5_small):
    done = plain(*TRANSLATE, "--model", t5_small)
    assert done.stdout == "Das Haus ist klein.\n", done.stderr
    assert "Using the CPU, though there is a card" in done.stderr


@pytest.mark.parametrize(
    ("command", "extra"),
    [
        ("serve --port 0 --metrics-port 0 --device cuda --model {model}", "gpu"),
        ("train neural a b --from en --to de -o m", "train"),
        ("train phrase a b --from en --to de -o m", "train"),
    ],
)
def test_a_command_that_needs_an_extra_names_it(command, extra, t5_small, tmp_path):
    done = plain(*command.format(model=t5_small).split(), cwd=tmp_path)
    assert done.returncode == 1
    assert f"pip install '.[{extra}]'" in done.stderr
    assert "Traceback" not in done.stderr


def test_the_two_wheels_share_no_file_and_the_client_works_alone(tmp_path):
    for project in ROOT, ROOT / "clients":
        build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
        subprocess.run(build, cwd=project, check=True, capture_output=True)
    full, client = (
        zipfile.ZipFile(*tmp_path.glob(f"{x}-*")) for x in ("dragoman", "dragoman_client")
    )
    assert "dragoman/client/synchronous.py" in full.namelist()
    assert not set(full.namelist()) & set(client.namelist())
    client.extractall(tmp_path / "site")
    script = (
        "import site, sys; sys.path.append(sys.argv[1]); site.addsitedir('site');"
        "import dragoman.client; print(dragoman.client.__file__)"
    )
    libraries = Path(pytest.__file__).parents[1]
    command = [sys.executable, "-Sc", script, libraries]
    assert "site/dragoman_client/" in subprocess.check_output(command, cwd=tmp_path, text=True)
