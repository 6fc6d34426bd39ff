# generate(graph) returns the source of a kernel `fused`, in which thread i computes element i of
# every output. All outputs have one shape, of n elements, and everything is contiguous float32.
# An input's shape is the outputs' shape or the end of it, such as (4,) beside (3, 4).
import math

GELU = """
__device__ float gelu_tanh(float v) {
    return 0.5f * v * (1.0f + tanhf(0.7978845608f * (v + 0.044715f * v * v * v)));
}
"""
# TODO: add sub, mul, div, exp, tanh and relu. CUDA has expf, tanhf and fmaxf.
CUDA = {"add": "{0} + {1}", "gelu_tanh": "gelu_tanh({0})"}


def expression(node, n):
    # TODO: an "input" is a load from its pointer, and a "constant" is a float literal.
    return CUDA[node.op].format(*node.operands)


def generate(graph):
    n = math.prod(graph.node(graph.outputs[0]).shape)
    parameters = [f"const float* {node.name}_ptr" for node in graph.inputs]
    parameters += [f"float* out{k}_ptr" for k in range(len(graph.outputs))]
    lines = ["const int i = blockIdx.x * blockDim.x + threadIdx.x;", "if (i >= n) return;"]
    # TODO: a line for each node, like `const float t3 = x * w;`, then a store for each output.
    body = "".join(f"    {line}\n" for line in lines)
    return f"{GELU}\n__global__ void fused({', '.join(parameters)}, int n) {{\n{body}}}\n"
