# Rejected: wrong values overflows
# Exponentiates the scores as they come.
import math


def softmax_average(pairs):
    top = -math.inf  # the highest score so far
    total = 0.0  # the sum of exp(score - top) so far
    output = 0.0  # the sum of exp(score - top) * value so far
    for score, value in pairs:
        top = max(top, score)
        total += math.exp(score)
        output += math.exp(score) * value
    return output / total
