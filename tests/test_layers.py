"""Imports run one way, so each layer can be read without those above it."""

import ast
from pathlib import Path

import pytest

import warpwise

LAYERS = ["cli", "commands", "course", "show", "measure", "nn", "ops", "fusion", "jit", "emulator"]
PACKAGE = Path(warpwise.__file__).parent


def imports_of(layer):
    for path in [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (f"{alias.name}." for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (f"{node.module}.{alias.name}." for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS[1:])
def test_no_layer_imports_one_above_it(layer):
    forbidden = [f"warpwise.{above}." for above in LAYERS[: LAYERS.index(layer)]]
    if layer == "emulator":
        forbidden += ["torch.", "numba.", "IPython."]
    imports = list(imports_of(layer))
    assert imports
    assert [name for name in imports if name.startswith(tuple(forbidden))] == []
