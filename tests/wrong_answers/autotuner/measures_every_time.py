# Rejected: wrong values seen before
# Searches again on every call.
import torch


def is_right(c, a, b):
    return torch.allclose(c, a @ b, rtol=1e-3, atol=1e-2)


class Autotuner:
    def __init__(self, candidates, cost):
        self.candidates = candidates
        self.cost = cost
        self.chosen = {}

    def __call__(self, a, b):
        key = a.shape, b.shape
        self.chosen[key] = self.best_for(a, b)
        return self.candidates[self.chosen[key]](a, b)

    def best_for(self, a, b):
        costs = {}
        for name, multiply in self.candidates.items():
            try:
                c = multiply(a, b)
            except ValueError:
                continue
            if is_right(c, a, b):
                costs[name] = self.cost(multiply, a, b)
        return min(costs, key=costs.get)
