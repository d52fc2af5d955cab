import os
import subprocess
import sys

from command_line import CHECKOUT


def test_opening_a_model_leaves_no_device_id_in_the_home_folder(tmp_path):
    script = "from ctxnav_ros.models.onnx_file import OnnxModel; OnnxModel('sky', '', '')"
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("ORT_", "XDG_"))}
    variables = inherited | {"HOME": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], cwd=CHECKOUT, env=variables, check=True)
    assert list(tmp_path.iterdir()) == []
