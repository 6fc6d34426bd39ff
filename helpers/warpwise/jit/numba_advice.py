"""Says in a learner's words what one of Numba's errors means, where it can mean only one thing."""

import difflib
import math
import re
import sys

_POSITIONS = ("threadIdx", "blockIdx", "blockDim", "gridDim")
_IMPORTS = {
    "math": "import math",
    "np": "import numpy as np",
    "cuda": "from numba import cuda",
    **{name: f"from numba import {name}" for name in ("float32", "float64", "int32", "int64")},
}
# Numba calls a constant Literal[int](4), and an element's type dtype(int32) or class(int32).
_VARIABLE_INTEGER = r"(?<!dtype\()(?<!class\()(?<!\]\()\bu?int\d+"
# Numba's words, and ours. The first that matches counts, and its groups fill the gaps.
_ADVICE = {
    r"void return type": "A kernel cannot return a value: write the result into an output array.",
    r"NRT required": "A kernel cannot make a new array. Compute one element: a[i] * b[i].",
    r"Module\(<module 'torch": "A kernel cannot call PyTorch. For exp or sqrt, use math.",
    r"^<ufunc '\w+'>": "NumPy's function is for arrays. For one number, use math.",
    rf"function (shared|local)\.array.*>>> array\([^\n]*{_VARIABLE_INTEGER}": (
        "The size of a {0} array must be a constant, known when the kernel is compiled: a number, "
        "or a global such as THREADS = 256. An argument, cuda.blockDim.x or a formula is not."
    ),
    r"Untyped global name '(\w+)'.*<class 'function'>": (
        "A kernel can call only compiled functions: put @cuda.jit(device=True) above {0}."
    ),
    r">>> \w+\([^\n]*\bDim3\b|attribute '\w+' of type Dim3": (
        "threadIdx, blockIdx, blockDim and gridDim each have three parts: .x, .y and .z."
    ),
    r"<intrinsic (grid|gridsize)>\)[,)]|(?:^)(grid|gridsize)\(\) missing": (
        "Call it with the number of dimensions, as in cuda.{0}(1)."
    ),
    r"wrong tuple length.*expected (\d+), got (\d+)": "There are {0} names here for {1} values.",
    r"Invalid use of array\(": "An array is being called. Index it with square brackets: x[i].",
    r"Unknown attribute '\w+' of type array": "Arrays have .size and .shape, no tensor methods.",
    r"Unknown attribute '(exp|sqrt|log|sin|cos|tanh)' of type float": (
        "An element is a plain number, with no methods: write math.{0}(x[i])."
    ),
    r"Unsupported array index type float": (
        "An index must be a whole number, and this one is a float. `/` makes one: divide with //."
    ),
    r"cannot index array\(\w+, (\d)d.* with (\d) indices": (
        "This array has {0} dimension(s), and is given {1} indices."
    ),
    r">>> (?:lt|le|gt|ge)\(u?int\d+, UniTuple": (
        "A number is compared with a tuple, such as x.shape. Take one part of it: x.shape[0]."
    ),
    r">>> setitem\(array\([^\n]*, none\)": (
        "The value to store is None: a function that this line calls has no `return`."
    ),
    r">>> setitem\((?:array\(\w+, 1d, .\), u?int\d+|array\(\w+, (.)d, .\), \w+\(\w+ x \1\)), ar": (
        "One element is being set to a whole array. An array in the formula lacks an index."
    ),
    r">>> (exp|sqrt|log|sin|cos|tanh|fabs)\(array": "math.{0} takes one number: give it x[i].",
}


def for_error(text: str, line: str) -> str:
    """`text` is Numba's message, and `line` the source that it is about."""
    if "NRT required" in text and re.search(r"""\bf["']""", line):
        return "A kernel cannot build a string. Print the parts: print('i =', i)."
    for pattern, advice in _ADVICE.items():
        if match := re.search(pattern, text, re.DOTALL):
            return advice.format(*filter(None, match.groups()))
    if match := re.search(r"name '(\w+)' is not defined", text):
        return _for_unknown_name(match[1])
    if match := re.search(r"module '([\w.]+)' has no attribute '(\w+)'", text):
        return _for_unknown_attribute(match[1], match[2])
    if match := re.search(r"Unknown attribute '(\w+)' of type Module\(<module '([\w.]+)'", text):
        return _for_unknown_attribute(match[2], match[1])
    if re.search(r"Invalid use of \w*int\d+ with", text) and re.search(r"\.size\(", line):
        return "In a kernel .size is a number. Write x.size or x.shape[0], not x.size(0)."
    if "failed to unpack int" in text and re.search(r"\bgrid\(1\)", line):
        return "cuda.grid(1) is one number. cuda.grid(2) gives x and y."
    return ""


def _for_unknown_name(name: str) -> str:
    if name in _POSITIONS:
        return f"In Numba it is cuda.{name}."
    if name in _IMPORTS:
        return f"Add `{_IMPORTS[name]}` at the top."
    # Not e, pi or inf, which may as well be the learner's own variables.
    return f"Write math.{name}, after `import math`." if callable(vars(math).get(name)) else ""


def _for_unknown_attribute(module: str, name: str) -> str:
    prefix = module.removeprefix("numba.")
    if (prefix, name) == ("cuda", "synchronize"):
        return "cuda.synchronize() is for the CPU. A block's threads wait with cuda.syncthreads()."
    known = {each.lower(): each for each in dir(sys.modules.get(module))}
    near = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.8)
    return f"Did you mean {prefix}.{known[near[0]]}?" if near and known[near[0]] != name else ""
