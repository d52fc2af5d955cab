import os
import subprocess
import sys

import pytest
from command_line import CHECKOUT

KERNEL = """
from ctxnav_ros.compiled import compiled

@compiled()
def double(x):
    return 2 * x

print(double(21), len(double.signatures))
"""


@pytest.mark.parametrize("writable", [True, False])
def test_a_kernel_runs_anywhere_and_is_cached_where_it_can_be(tmp_path, writable):
    (tmp_path / "kernel.py").write_text(KERNEL)
    if not writable:  # a file in the way stops root too
        (tmp_path / "__pycache__").touch()
    variables = {"PYTHONPATH": str(CHECKOUT), "HOME": os.devnull, "XDG_CACHE_HOME": os.devnull}
    command = [sys.executable, tmp_path / "kernel.py"]
    variables = os.environ | variables | {"NUMBA_CACHE_DIR": ""}
    assert subprocess.check_output(command, env=variables, text=True) == "42 1\n"
    assert any(tmp_path.rglob("*.nbc")) == writable
