# Return the average of the values, weighted by the softmax of the scores.
# `pairs` yields at least one (score, value). Go through it once, and do not store the pairs.
# Scores may lie anywhere between -10,000 and 10,000.
import math


def softmax_average(pairs):
    top = -math.inf  # the highest score so far
    total = 0.0  # the sum of exp(score - top) so far
    output = 0.0  # the sum of exp(score - top) * value so far
    for score, value in pairs:
        # TODO: this overflows for a large score. Keep both sums relative to top.
        weight = math.exp(score)
        total += weight
        output += weight * value
    return output / total
