# Multiplies with the best candidate for each pair of shapes, and searches for it only once.
#
# The check comes before the measurement: the quickest way to multiply is to skip some of the work,
# so an autotuner that does not check is a machine for finding bugs and shipping them.
# Measuring takes many calls of every candidate, which pays only because the choice is remembered.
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
        if key not in self.chosen:
            self.chosen[key] = self.best_for(a, b)
        return self.candidates[self.chosen[key]](a, b)

    def best_for(self, a, b):
        costs = {}
        for name, multiply in self.candidates.items():
            try:
                c = multiply(a, b)
            except ValueError:  # this GPU cannot launch it
                continue
            if is_right(c, a, b):
                costs[name] = self.cost(multiply, a, b)
        return min(costs, key=costs.get)
