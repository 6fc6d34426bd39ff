# Rejected: wrong values no node defines
from warpwise.fusion import Graph


def merge_common_subexpressions(graph):
    first_to_do = {}  # a piece of work -> the name of the node that does it
    replacement = {}  # any node's name -> the name to use instead, which may be the same
    nodes = []
    for node in graph.nodes:
        node = node._replace(operands=tuple(replacement[name] for name in node.operands))
        work = node.name if node.op == "input" else (node.op, node.operands, node.value)
        if work not in first_to_do:
            first_to_do[work] = node.name
            nodes.append(node)
        replacement[node.name] = first_to_do[work]
    return Graph(tuple(nodes), graph.outputs)
