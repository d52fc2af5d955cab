"""Imports point one way: from the shells to the stages to the shared vocabulary."""

import ast
import graphlib
import re
import sys
import tomllib
from collections import defaultdict
from functools import cache

from command_line import CHECKOUT

PACKAGE = CHECKOUT / "ctxnav_ros"

# A part may import from its own layer and from those before it, but never in a circle.
LAYERS = [
    {"__init__", "compiled", "config", "errors", "geodesy", "measurements", "models", "results"},
    {"gnss", "camera", "sky", "motion", "context", "localizer", "maps", "aids"},
    {"pipeline", "aiding", "cameras", "frames"},
    {"io", "evaluation"},
    {"report", "sim", "mapping", "doctor"},
    {"cli", "nodes"},
]
DISTRIBUTIONS = {
    "cv2": "opencv-python-headless",
    "PIL": "pillow",
    "ruamel": "ruamel.yaml",
    "serial": "pyserial",
}


def layer(part):
    part = "config" if part.startswith("config_") else part
    indices = [index for index, parts in enumerate(LAYERS) if part in parts]
    assert indices, f"give {part} a place in LAYERS"
    return indices[0]


@cache
def imports():
    """Return the importing part, its file, and the dotted name that it imports, split."""
    found = []
    for path in PACKAGE.rglob("*.py"):
        file = path.relative_to(PACKAGE)
        part = file.with_suffix("").parts[0]
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert not getattr(node, "level", 0), f"{file} has a relative import"
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                found += [(part, file, (prefix + alias.name).split(".")) for alias in node.names]
    return found


def own_imports():
    return [(part, file, name[1]) for part, file, name in imports() if name[0] == "ctxnav_ros"]


def test_no_part_imports_a_later_layer():
    own = own_imports()
    assert len(own) > 100
    assert [f"{file}: {target}" for part, file, target in own if layer(target) > layer(part)] == []


def test_no_parts_import_each_other_in_a_circle():
    needs = defaultdict(set)
    for part, _, target in own_imports():
        needs[part] |= {target} - {part}
    order = list(graphlib.TopologicalSorter(needs).static_order())  # or raises, with the circle
    assert order.index("gnss") < order.index("localizer")
    assert [part for part, targets in needs.items() if "nodes" in targets] == []


def test_only_the_nodes_import_what_pip_does_not_install():
    """Which keeps out ROS, the benchmarks, the training code and the libraries of the tests."""
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))["project"]
    requirements = project["dependencies"] + project["optional-dependencies"]["maps"]
    installed = {name for line in requirements for name in re.findall(r"[\w.-]+", line)}
    installed |= {"ctxnav_ros", *sys.stdlib_module_names}
    strangers = [
        (part, file, name[0])
        for part, file, name in imports()
        if DISTRIBUTIONS.get(name[0], name[0]) not in installed
    ]
    assert "rclpy" in {library for _, _, library in strangers}
    assert [f"{file}: {library}" for part, file, library in strangers if part != "nodes"] == []


def test_only_the_commands_use_the_terminal():
    assert {part for part, _, name in imports() if name[0] in ("typer", "rich")} == {"cli"}
