# Rejected: wrong values stores
# Two passes over a list.
import math


def softmax_average(pairs):
    top = -math.inf  # the highest score so far
    total = 0.0  # the sum of exp(score - top) so far
    output = 0.0  # the sum of exp(score - top) * value so far
    pairs = list(pairs)
    top = max(score for score, _ in pairs)
    for score, value in pairs:
        new_top = max(top, score)
        shrink = math.exp(top - new_top)
        weight = math.exp(score - new_top)
        total = total * shrink + weight
        output = output * shrink + weight * value
        top = new_top
    return output / total
