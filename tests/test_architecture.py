"""Imports and includes run one way, as docs/internals.md says. They are read from the source."""

import ast
import graphlib
import re
from pathlib import Path

import pytest

import fewbits

PACKAGE = Path(fewbits.__file__).parent
TESTS = Path(__file__).parent
CPP = TESTS.parent / "cpp"

# From the bottom up. A private module that is not listed is shared by all.
SHARED, FOUNDATIONS, SYSTEMS, TOP = range(4)
PYTHON_LAYERS = {
    **dict.fromkeys(["_field", "erasure", "gf2", "minimax", "privacy"], FOUNDATIONS),
    **dict.fromkeys(["factorization", "gof", "kernel_bandits", "onebit", "pir"], SYSTEMS),
    **dict.fromkeys(["probe_bandits", "tensor", "urns"], SYSTEMS),
    **dict.fromkeys(["plot", "__init__"], TOP),
}
CPP_LAYERS = {
    **dict.fromkeys(["random", "runtime", "simd"], SHARED),
    **dict.fromkeys(["bytes", "erasure", "field", "gf2", "linalg", "privacy"], FOUNDATIONS),
    "minimax": FOUNDATIONS,
    **dict.fromkeys(["counter", "factorization", "gof", "kernel_bandits", "onebit"], SYSTEMS),
    **dict.fromkeys(["pir", "probe_bandits", "tensor", "urns"], SYSTEMS),
    "bindings": TOP,
}

needs_cpp = pytest.mark.skipif(not CPP.is_dir(), reason="needs the C++ source")


def imports(path):
    """The dotted name of all that a file imports, within functions too."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{'.' * node.level}{node.module}.{alias.name}" for alias in node.names)


def part_of(name):
    """The module or package directly under fewbits that holds `name`."""
    part = name.split(".")[1]
    return "_field" if part in ("GF", "GF2", "FieldArray") else part


def runs_the_wrong_way(user, used, layers):
    """Whether it reaches upward, or from one system to another."""
    upper, lower = (layers.get(part, SHARED) for part in (user, used))
    return user != used and (upper < lower or upper == lower == SYSTEMS)


@pytest.fixture(scope="module")
def python_imports():
    """Each module's dotted name, with the names that it imports."""
    return {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): set(imports(path))
        for path in PACKAGE.rglob("*.py")
    }


@pytest.fixture(scope="module")
def python_uses(python_imports):
    return {
        (module, name)
        for module, names in python_imports.items()
        for name in names
        if name.startswith("fewbits.")
    }


@pytest.fixture(scope="module")
def includes():
    """Each C++ file's path under cpp, with the paths that it includes."""
    return {
        path.relative_to(CPP).as_posix(): re.findall(
            r'(?m)^\s*#\s*include\s*["<](.+?)[">]', path.read_text(encoding="utf-8")
        )
        for path in CPP.rglob("*.[ch]pp")
    }


def test_the_rule():
    for user, used in [("_files", "gf2"), ("privacy", "gof"), ("gof", "pir"), ("gof", "plot")]:
        assert runs_the_wrong_way(user, used, PYTHON_LAYERS)
    for user, used in [("gof", "gof"), ("pir", "erasure"), ("plot", "gof"), ("gf2", "_files")]:
        assert not runs_the_wrong_way(user, used, PYTHON_LAYERS)


def test_every_public_module_has_a_layer(python_imports):
    parts = set(map(part_of, python_imports))
    assert {part for part in parts if not part.startswith("_")} <= set(PYTHON_LAYERS) <= parts


def test_imports_run_one_way(python_uses):
    assert not [use for use in python_uses if runs_the_wrong_way(*map(part_of, use), PYTHON_LAYERS)]


def test_no_part_imports_itself_through_others(python_uses):
    graph = graphlib.TopologicalSorter()
    for user, used in (map(part_of, use) for use in python_uses):
        if user != used:
            graph.add(user, used)
    order = list(graph.static_order())
    assert order.index("_validation") < order.index("erasure") < order.index("pir")


def test_no_import_is_relative_or_of_the_reference(python_imports):
    names = set().union(*python_imports.values())
    assert not [name for name in names if name.split(".")[0] in ("", "reference")]


@pytest.mark.parametrize(
    ("name", "home"),
    [("warnings", "_results"), ("tqdm", "_progress"), ("ssl", "_secure"), ("tempfile", "_files")],
)
def test_one_module_does_each_shared_job(python_imports, name, home):
    users = {
        module
        for module, names in python_imports.items()
        if name in {each.split(".")[0] for each in names}
    }
    assert users == {f"fewbits.{home}"}


def test_the_reference_shares_no_code_with_the_package():
    names = {name for path in (TESTS / "reference").rglob("*.py") for name in imports(path)}
    assert "fewbits" not in {name.split(".")[0] for name in names}


@needs_cpp
def test_includes_run_one_way(includes):
    assert {path.split("/")[0] for path in includes} == set(CPP_LAYERS)
    assert not [
        (path, header)
        for path, headers in includes.items()
        for header in headers
        if runs_the_wrong_way(path.split("/")[0], header.split("/")[0], CPP_LAYERS)
    ]


@needs_cpp
def test_only_the_bindings_include_python(includes):
    folders = {
        path.split("/")[0]
        for path, headers in includes.items()
        if any(header.startswith(("pybind11/", "numpy/", "Python.h")) for header in headers)
    }
    assert folders == {"bindings"}
