import re
from pathlib import Path

from dragoman.cli.settings import Settings, load_settings
from support.processes import Processes

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(language):
    return [
        code
        for page in PAGES
        for code in re.findall(rf"(?s)```{language}\n(.*?)```", page.read_text())
    ]


def test_the_python_examples_run(tmp_path, t5_small, capsys):
    with Processes(tmp_path) as processes:
        address = processes.dragoman("serve").address
        for code in examples("python"):
            exec(code.replace("localhost:50051", address), {})
            assert capsys.readouterr().out


def test_every_setting_is_described_and_the_example_loads(tmp_path):
    page = (ROOT / "docs/configuration.md").read_text()
    assert set(re.findall(r"(?m)^\| `([a-z_]+)`", page)) == set(Settings.model_fields)
    (tmp_path / "example.toml").write_text(*examples("toml"))
    assert load_settings(tmp_path / "example.toml", {}).models[1].name == "catalogue"
