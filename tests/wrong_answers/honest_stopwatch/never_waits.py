# Rejected: wrong values time to queue a launch
# Times a kernel: warm up, start with an empty queue, wait for the end, and take the median.
import statistics


def kernel_seconds(run, synchronize, clock):
    run()  # pays for compiling
    synchronize()  # so that the first sample does not include older work
    samples = []
    for _ in range(21):
        start = clock()
        run()
        samples.append(clock() - start)
    # A few slow runs drag a mean upwards, and leave the median where it is.
    return statistics.median(samples)
