# A softmax-weighted average in one pass.
#
# Both sums are kept relative to the highest score so far, so no exp exceeds 1. When a higher score
# arrives, exp(s - new_top) = exp(s - top) * exp(top - new_top) for every earlier score s: one
# factor, `shrink`, corrects a whole sum. It is 1 if the top stays, and 0 for the first pair.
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
        output = output * shrink + weight * value
        top = new_top
    return output / total
