"""The cell magic."""

import subprocess
import sys

import pytest

SCRIPT = r"""
from IPython import InteractiveShell
shell = InteractiveShell.instance()
for cell in [
    "%load_ext anyspv\nimport numpy as np",
    "%%opencl --checked -D N=7\nkernel void fill(global int *a) { a[get_global_id(0)] = N; }",
    "a = np.zeros(2, 'i4'); fill(a, global_size=2); print(a, fill.report['checked'])",
    "%%opencl\n\nkernel void broken() { nothing; }",
]:
    shell.run_cell(cell)
"""


def test_a_cell_becomes_kernels(tmp_path, monkeypatch):
    pytest.importorskip("IPython")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))

    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True)

    assert done.stdout == "[7 7] True\n"
    assert "<text>:3:24: error" in done.stderr
    assert "Traceback" not in done.stderr
