import subprocess
import sys

KERNEL = "from demo.sizes import WIDTH\n\ndef kernel():\n    return WIDTH in {1, 'a', 'b'}\n"


def test_only_code_that_a_module_uses_changes_its_digest(tmp_path):
    (tmp_path / "demo").mkdir()

    def digest(**files):
        for name, text in files.items():
            (tmp_path / "demo" / f"{name}.py").write_text(text)
        script = "from dragoman.native.source_digest import *; print(source_digest('demo.kernel'))"
        return subprocess.check_output([sys.executable, "-Bc", script], cwd=tmp_path)

    first = digest(kernel=KERNEL, sizes="WIDTH = 8\n", other="A = 1\n")
    assert (
        digest(kernel="# Why.\n" + KERNEL, sizes="\nWIDTH = 8  # bytes\n", other="A = 2") == first
    )
    assert digest(sizes="WIDTH = 16\n") != first
