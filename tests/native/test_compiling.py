import os
import subprocess
import sys

KERNEL = """
from dragoman.native.compiling import compiled

@compiled
def double(x):
    return 2 * x
"""


def test_a_kernel_whose_cached_file_was_cut_is_compiled_again(tmp_path):
    (tmp_path / "doubling.py").write_text(KERNEL)

    def doubled():
        command = [sys.executable, "-c", "import doubling; print(doubling.double(21))"]
        variables = os.environ | {"DRAGOMAN_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output(command, cwd=tmp_path, env=variables)

    assert doubled() == b"42\n"
    for suffix, share in ("nbi", 0), ("nbi", 0.7), ("nbc", 0.5):
        [path] = tmp_path.rglob(f"*.{suffix}")
        content = path.read_bytes()
        path.write_bytes(content[: int(share * len(content))])
        assert doubled() == b"42\n"
