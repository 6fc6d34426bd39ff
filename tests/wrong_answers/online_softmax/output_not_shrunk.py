# Rejected: wrong values average
# Corrects the total for a new top, but not the output.
import math


def softmax_average(pairs):
    top = -math.inf  # the highest score so far
    total = 0.0  # the sum of exp(score - top) so far
    output = 0.0  # the sum of exp(score - top) * value so far
    for score, value in pairs:
        new_top = max(top, score)
        shrink = math.exp(top - new_top)
        weight = math.exp(score - new_top)
        total = total * shrink + weight
        output = output + weight * value
        top = new_top
    return output / total
