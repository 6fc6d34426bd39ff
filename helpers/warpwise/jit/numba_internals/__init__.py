"""Everything that warpwise knows about Numba's internals, and the only package that imports it.

`compiling`, `linking` and `errors` turn a kernel into PTX, or say why not. `arguments` types and
packs what it is called with, `staging` moves that, and `gpu` launches on a GPU. Where there is
none, `memory`, `context` and `stand_in` take the CUDA driver's place beneath Numba's host code.
"""

from warpwise.jit.numba_internals import arguments, compiling, errors, gpu, staging, stand_in

__all__ = ["arguments", "compiling", "errors", "gpu", "staging", "stand_in"]
