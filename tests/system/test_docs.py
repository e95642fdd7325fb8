import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import click
import pytest

from dragoman.cli.main import main
from dragoman.runtime.settings import Settings, load_settings
from support.processes import Processes, run

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(language):
    return [
        code
        for page in PAGES
        for code in re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text())
    ]


COMMANDS = [
    line
    for code in examples("sh")
    for line in code.replace("\\\n", "").splitlines()
    if line.startswith("dragoman ")
]
FILES = {
    "titles.txt": "red wool scarf\n",
    "page.html": "<p>The <b>red</b> house.</p>",
    "products.jsonl": '{"title": "red scarf", "description": "It is warm."}',
    "products.csv": "sku,title\nA-1,red scarf\n",
    "terms.csv": "garden chair,Gartenstuhl\n",
}


@pytest.fixture(scope="module")
def address(tmp_path_factory, t5_small):
    folder = tmp_path_factory.mktemp("docs")
    with Processes(folder) as processes:
        yield processes.dragoman(
            "serve", env=os.environ | {"DRAGOMAN_DATA_DIR": str(folder)}
        ).address


def test_the_python_examples_run(address, capsys):
    for code in examples("python"):
        exec(code.replace("localhost:50051", address), {})
        assert capsys.readouterr().out


@pytest.mark.parametrize("line", COMMANDS)
def test_every_command_line_parses(line):
    command, words = (
        main,
        shlex.split(line.partition(" <")[0].partition(" >")[0], comments=True)[1:],
    )
    while isinstance(command, click.Group):
        command = command.commands[words.pop(0)]
    assert not command.make_context(command.name, words).args


def test_the_commands_that_need_only_the_default_model_run(address, tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    wanted = (
        r"dragoman (translate|query|admin (?!baseline accept|route [sc]))(?!.*(--model|--from pt))"
    )
    lines = sorted(
        filter(re.compile(wanted).match, COMMANDS), key=lambda x: "glossary put" not in x
    )
    assert len(lines) > 8
    for line in lines:
        words = shlex.split(re.sub(r"--server \S+", "", line), comments=True)[1:]
        done = run(*words, "--server", address, cwd=tmp_path)
        assert done.returncode == 0, (line, done.stderr)
    assert "<b>rote</b>" in (tmp_path / "page.de.html").read_text()


@pytest.mark.skipif(not shutil.which("npm"), reason="Node.js is not installed")
def test_the_node_example_runs(address):
    folder = ROOT / "clients" / "node"
    if not (folder / "node_modules").exists():
        install = ["npm", "install", "--no-package-lock", "--no-audit", "--ignore-scripts"]
        subprocess.run(install, cwd=folder, check=True)
    command = ["node", "translate.js", address, "The house is small."]
    lines = subprocess.check_output(command, cwd=folder, text=True).splitlines()
    assert (lines[0], lines[-1]) == ("text Das Haus ist klein.", "stream 0 Das Haus ist klein.")
    assert any(line.startswith("term house Haus^") for line in lines)


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_every_setting_is_described_and_the_example_loads(tmp_path):
    page = (ROOT / "docs/configuration.md").read_text()
    assert set(re.findall(r"(?m)^\| `([a-z_]+)`", page)) == set(Settings.model_fields)
    (tmp_path / "example.toml").write_text(*examples("toml"))
    assert load_settings(tmp_path / "example.toml", {}).models[1].name == "catalogue"
