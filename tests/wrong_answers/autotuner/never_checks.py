# Rejected: wrong values quick but wrong
# Trusts whatever is quickest.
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
        if key not in self.chosen:
            self.chosen[key] = self.best_for(a, b)
        return self.candidates[self.chosen[key]](a, b)

    def best_for(self, a, b):
        costs = {}
        for name, multiply in self.candidates.items():
            try:
                c = multiply(a, b)
            except ValueError:
                continue
            if c is not None:
                costs[name] = self.cost(multiply, a, b)
        return min(costs, key=costs.get)
