"""Imports point one way: from the shells to the stages to the shared vocabulary."""

import ast
import re

from command_line import CHECKOUT

PACKAGE = CHECKOUT / "ctxnav_ros"

# A part may import from its own layer and from those before it.
LAYERS = [
    {"__init__", "compiled", "config", "errors", "geodesy", "measurements", "models", "results"},
    {"gnss", "camera", "sky", "motion", "context", "localizer", "maps", "aids"},
    {"pipeline", "aiding", "cameras", "frames"},
    {"io", "evaluation"},
    {"report", "sim", "mapping", "doctor"},
    {"cli", "nodes"},
]
ROS = re.compile(r"rclpy|rcl_interfaces|builtin_interfaces|rosidl_\w+|\w+_(msgs|srvs)|ctxnav")


def layer(part):
    part = "config" if part.startswith("config_") else part
    indices = [index for index, parts in enumerate(LAYERS) if part in parts]
    assert indices, f"give {part} a place in LAYERS"
    return indices[0]


def imports():
    """Yield the importing part, its file, and the dotted name that it imports, split."""
    for path in PACKAGE.rglob("*.py"):
        file = path.relative_to(PACKAGE)
        part = file.with_suffix("").parts[0]
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{file} has a relative import"
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from ((part, file, (prefix + alias.name).split(".")) for alias in node.names)


def test_no_part_imports_a_later_layer():
    own = [(part, file, name[1]) for part, file, name in imports() if name[0] == "ctxnav_ros"]
    assert len(own) > 100
    assert [f"{file}: {target}" for part, file, target in own if layer(target) > layer(part)] == []


def test_only_the_nodes_import_ros_or_the_nodes():
    parts = {
        part
        for part, _, name in imports()
        if ROS.fullmatch(name[0]) or name[:2] == ["ctxnav_ros", "nodes"]
    }
    assert parts == {"nodes"}
