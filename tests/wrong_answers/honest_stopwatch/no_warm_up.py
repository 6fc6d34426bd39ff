# Rejected: wrong values includes compiling
def kernel_seconds(run, synchronize, clock):
    start = clock()
    run()
    synchronize()
    return clock() - start
