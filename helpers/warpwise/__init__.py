"""warpwise: a course on writing CUDA kernels, with or without a GPU.

Each name below is imported on first use, so `import warpwise` is instant and touches no GPU.
"""

import importlib
from typing import Any

_SUBPACKAGES = ("nn", "ops", "show")
_HOMES = {
    "CompileError": "jit",
    "KernelFault": "jit",
    "compile": "jit",
    "load": "jit",
    "wrap": "jit",
    "fuse": "fusion",
    "activation": "fusion",
    "hugging_face_attention": "ops.hugging_face",
    "emulated": "nn",
    "answer": "course.notebook.lesson",
    "assert_close": "course.notebook.lesson",
    "compare": "course.notebook.lesson",
    "experiment": "course.notebook.experiments",
    "size": "course.notebook.lesson",
    "download": "course.setup.colab",
    "set_up_colab": "course.setup.colab",
    "hint": "course.notebook.tutor",
    "history": "course.notebook.tutor",
    "progress": "course.notebook.tutor",
    "reset": "course.notebook.tutor",
    "solution": "course.notebook.tutor",
    "trace": "jit",
    "photo": "course.material.photo",
    "playground": "course.notebook.playgrounds",
    "Terminal": "course.notebook.terminal",
}

__all__ = ["device", *_SUBPACKAGES, *_HOMES]


def __getattr__(name: str) -> Any:
    if name == "device":
        return importlib.import_module("warpwise.jit").default_device()
    if name in _SUBPACKAGES:
        return importlib.import_module(f"warpwise.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'warpwise' has no attribute {name!r}")
    globals()[name] = getattr(importlib.import_module(f"warpwise.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return list(__all__)


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext warpwise` calls this."""
    from warpwise.course.notebook.magics import set_up

    set_up(shell)
