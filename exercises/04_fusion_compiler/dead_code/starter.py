# Return a Graph with the same outputs, holding only the nodes that some output depends on.
# Unused inputs go too. Every node must still come after its operands.
from warpwise.fusion import Graph


def remove_dead_code(graph):
    # TODO: find the names that the outputs need, and keep only those nodes.
    return Graph(graph.nodes, graph.outputs)
