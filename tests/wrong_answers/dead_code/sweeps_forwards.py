# Rejected: wrong values no earlier node
from warpwise.fusion import Graph


def remove_dead_code(graph):
    needed = set(graph.outputs)
    for node in graph.nodes:
        if node.name in needed:
            needed.update(node.operands)
    return Graph(tuple(node for node in graph.nodes if node.name in needed), graph.outputs)
