"""A compiler that turns a chain of elementwise PyTorch operations into one CUDA kernel.

In reading order:

    graph       what a function computes, as data
    tracer      runs the function on stand-ins for tensors, and records a graph
    spellings   PyTorch's many ways to say each operation
    operations  each operation in CUDA and in PyTorch
    activations operations that a user adds
    passes      remove repeated and unused work, and group what is left into kernels
    layout      how a kernel finds each input's elements
    codegen     writes a kernel's source
    plan        compiles the kernels, allocates the outputs and launches
    fused       `fuse` itself, which remembers plans
    closures    when a remembered trace can be trusted
"""

from warpwise.fusion.activations import activation
from warpwise.fusion.fused import Fused, fuse
from warpwise.fusion.graph import FusionError, Graph, Node

__all__ = ["Fused", "FusionError", "Graph", "Node", "activation", "fuse"]
