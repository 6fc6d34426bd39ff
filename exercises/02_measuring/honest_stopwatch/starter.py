# Return the seconds that one run of a kernel usually takes, to within 5%.
# run() launches it and returns at once; synchronize() waits for all queued work; clock() is a
# time in seconds. The first run compiles, older work may be queued, and one run in ten is slow.


def kernel_seconds(run, synchronize, clock):
    # TODO: this is the stopwatch that lies. Make it honest.
    start = clock()
    run()
    return clock() - start
