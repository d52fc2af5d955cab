"""Imports point one way: from the shells to the stages to the shared vocabulary."""

import ast
import graphlib
import re
import sys
import tomllib
from collections import Counter
from functools import cache

from command_line import CHECKOUT

# A part may import from its own layer and from those before it. The longest name that fits counts.
LAYERS = [
    {"compiled", "config", "errors", "geodesy", "measurements", "models", "results", "rotations"},
    {"gnss", "vision", "motion", "context", "localizer", "maps", "aids"},
    {"pipeline", "sources", "localizer.localizer", "io", "ros", "evaluation"},
    {"report", "sim", "maps.build", "doctor"},
    {"cli", "nodes"},
]
DISTRIBUTIONS = {
    "cv2": "opencv-python-headless",
    "PIL": "pillow",
    "ruamel": "ruamel.yaml",
    "serial": "pyserial",
}


@cache
def modules():
    """Return the file of each module of the package, the benchmarks and the training code."""
    roots = ("ctxnav_ros", "benchmarks", "training")
    paths = [path for root in roots for path in (CHECKOUT / root).rglob("*.py")]
    names = (".".join(path.relative_to(CHECKOUT).with_suffix("").parts) for path in paths)
    return {name.removesuffix(".__init__"): path for name, path in zip(names, paths, strict=True)}


@cache
def imports():
    """Return what each module imports, also inside functions and for types alone."""
    found = {name: set() for name in modules()}
    for name, path in modules().items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                found[name] |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{name} has a relative import"
                whole = (f"{node.module}.{alias.name}" for alias in node.names)
                found[name] |= {each if each in found else node.module for each in whole}
    return found


def package_imports():
    """Return each pair of a module of the package and what it imports."""
    own = {name: targets for name, targets in imports().items() if name.startswith("ctxnav_ros.")}
    return [(name, target) for name, targets in own.items() for target in targets]


def part(module):
    name = module.removeprefix("ctxnav_ros.") + "."
    fitting = [each for parts in LAYERS for each in parts if name.startswith(f"{each}.")]
    assert fitting, f"give {module} a place in LAYERS"
    return max(fitting, key=len)


def layer(module):
    return next(index for index, parts in enumerate(LAYERS) if part(module) in parts)


def top(module):
    return module.partition(".")[0]


def in_order(pairs):
    """Return the names with each after those that it needs, or raise with the circle."""
    sorter = graphlib.TopologicalSorter()
    for name, needed in pairs:
        sorter.add(name, *{needed} - {name})
    return list(sorter.static_order())


def test_no_part_imports_a_later_layer():
    own = [(name, target) for name, target in package_imports() if top(target) == "ctxnav_ros"]
    assert len(own) > 100
    assert [(name, target) for name, target in own if layer(target) > layer(name)] == []


def test_no_files_import_each_other_in_a_circle():
    order = in_order((name, target) for name, targets in imports().items() for target in targets)
    assert order.index("ctxnav_ros.results") < order.index("ctxnav_ros.pipeline")


def test_no_stages_import_each_other_in_a_circle():
    stages = [pair for pair in package_imports() if top(pair[1]) == "ctxnav_ros"]
    order = in_order((part(name), part(target)) for name, target in stages if layer(name) == 1)
    assert order.index("gnss") < order.index("localizer")


def test_the_benchmarks_need_the_training_code_and_not_the_reverse():
    order = in_order((top(name), top(each)) for name, all_ in imports().items() for each in all_)
    assert order.index("ctxnav_ros") < order.index("training") < order.index("benchmarks")


def test_no_folder_holds_more_than_twenty_modules():
    sizes = Counter(path.parent for path in modules().values())
    assert [folder for folder, size in sizes.items() if size > 20] == []


def test_only_the_nodes_import_what_pip_does_not_install():
    """Which keeps out ROS, the benchmarks, the training code and the libraries of the tests."""
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text("utf-8"))["project"]
    requirements = project["dependencies"] + project["optional-dependencies"]["maps"]
    installed = {name for line in requirements for name in re.findall(r"[\w.-]+", line)}
    installed |= {"ctxnav_ros", *sys.stdlib_module_names}
    strangers = [
        (name, top(target))
        for name, target in package_imports()
        if DISTRIBUTIONS.get(top(target), top(target)) not in installed
    ]
    assert "rclpy" in {library for _, library in strangers}
    assert [(name, library) for name, library in strangers if part(name) != "nodes"] == []


def test_only_the_commands_use_the_terminal():
    users = {part(name) for name, target in package_imports() if top(target) in ("typer", "rich")}
    assert users == {"cli"}


def test_nothing_imports_the_nodes_but_the_nodes():
    nodes = "ctxnav_ros.nodes"
    assert {part(name) for name, each in package_imports() if each.startswith(nodes)} == {"nodes"}
