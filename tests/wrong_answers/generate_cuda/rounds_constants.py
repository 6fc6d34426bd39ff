# Rejected: wrong values output 0
import math

GELU = """
__device__ float gelu_tanh(float v) {
    return 0.5f * v * (1.0f + tanhf(0.7978845608f * (v + 0.044715f * v * v * v)));
}
"""
CUDA = {
    "add": "{0} + {1}",
    "sub": "{0} - {1}",
    "mul": "{0} * {1}",
    "div": "{0} / {1}",
    "exp": "expf({0})",
    "tanh": "tanhf({0})",
    "relu": "fmaxf({0}, 0.0f)",
    "gelu_tanh": "gelu_tanh({0})",
}


def expression(node, n):
    if node.op == "input":
        size = math.prod(node.shape)
        return f"{node.name}_ptr[i]" if size == n else f"{node.name}_ptr[i % {size}]"
    if node.op == "constant":
        return f"{node.value:f}f"
    return CUDA[node.op].format(*node.operands)


def generate(graph):
    n = math.prod(graph.node(graph.outputs[0]).shape)
    parameters = [f"const float* {node.name}_ptr" for node in graph.inputs]
    parameters += [f"float* out{k}_ptr" for k in range(len(graph.outputs))]
    lines = ["const int i = blockIdx.x * blockDim.x + threadIdx.x;", "if (i >= n) return;"]
    lines += [f"const float {node.name} = {expression(node, n)};" for node in graph.nodes]
    lines += [f"out{k}_ptr[i] = {name};" for k, name in enumerate(graph.outputs)]
    body = "".join(f"    {line}\n" for line in lines)
    return f"{GELU}\n__global__ void fused({', '.join(parameters)}, int n) {{\n{body}}}\n"
