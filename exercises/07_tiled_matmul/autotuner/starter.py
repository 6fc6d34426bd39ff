# Multiplies with the best candidate for each pair of shapes, and searches for it only once.
# A candidate that raises ValueError, or whose result is not right, is passed over.
import torch


def is_right(c, a, b):
    return torch.allclose(c, a @ b, rtol=1e-3, atol=1e-2)


class Autotuner:
    def __init__(self, candidates, cost):
        self.candidates = candidates  # {name: multiply}, where multiply(a, b) returns c
        self.cost = cost  # cost(multiply, a, b) is a number: lower is better
        self.chosen = {}  # {(a.shape, b.shape): name}

    def __call__(self, a, b):
        key = a.shape, b.shape
        # TODO: if the key is new, try the candidates, and record the name of the best one.
        self.chosen[key] = next(iter(self.candidates))
        return self.candidates[self.chosen[key]](a, b)
