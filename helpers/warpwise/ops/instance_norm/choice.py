"""Which path suits a problem on a GPU: rules in terms of sizes and the GPU's limits."""

from warpwise.jit import Gpu
from warpwise.jit.rounding import ceil_div, next_power_of_two, round_up
from warpwise.ops.common.limits import (
    FIRST_WITH_CLUSTERS,
    GOOD_THREADS,
    MAX_CLUSTER_BLOCKS,
    MAX_THREADS,
    VECTOR_BYTES,
    WARP,
    cluster_sizes,
)
from warpwise.ops.instance_norm.paths import (
    BackwardPath,
    ByBlock,
    ByCluster,
    ByLanes,
    Path,
    Problem,
    Split,
    Staged,
    Together,
)
from warpwise.ops.instance_norm.resident_slabs import resident_candidates, resident_microseconds
from warpwise.ops.instance_norm.tiles import choose_two_launches, tile_candidates, tile_microseconds

# The kernels' launch bounds allow each thread 64 registers, and half of them can hold values.
MAX_VALUES_PER_THREAD = 32
MAX_PAIRS_PER_THREAD = 16  # in the backward pass, each value of x comes with one of grad
# With more than half of MAX_THREADS, a block has its SM to itself.
MAX_SHARING_THREADS = 512
_RESIDENT_TRIALS = 12  # of up to a hundred, each a kernel to compile
SPARE_SHARED_BYTES = 2048  # of a block: the merges' slots, and what the driver keeps


def choose_path(problem: Problem, gpu: Gpu) -> Path:
    return (_for_channels_last if problem.channels_last else _for_contiguous)(problem, gpu)


def choose_backward_path(problem: Problem, gpu: Gpu) -> BackwardPath:
    """The fewest threads whose registers hold a plane."""
    if problem.channels_last:
        return choose_two_launches(problem, gpu, resident=2)
    plane_vectors = ceil_div(problem.size, problem.width)
    max_vectors = MAX_PAIRS_PER_THREAD // problem.width
    if plane_vectors <= 2 * WARP:
        lanes = next_power_of_two(max(ceil_div(plane_vectors, 2), 2 * problem.width))
        return ByLanes(lanes, ceil_div(plane_vectors, lanes))
    if plane_vectors <= max_vectors * MAX_THREADS:
        vectors = min(max_vectors, next_power_of_two(max(ceil_div(plane_vectors, GOOD_THREADS), 2)))
        return ByBlock(round_up(ceil_div(plane_vectors, vectors), WARP), vectors)
    return Split(GOOD_THREADS, max_vectors)


def candidates(problem: Problem, gpu: Gpu) -> list[Path]:
    """What the autotuner tries."""
    if problem.channels_last:
        return [
            *resident_candidates(problem, gpu)[:_RESIDENT_TRIALS],
            *tile_candidates(problem, gpu),
        ]
    plane_vectors = ceil_div(problem.size, problem.width)
    max_vectors = MAX_VALUES_PER_THREAD // problem.width
    widths = problem.width, min(problem.width, 4), 1
    found: list[Path | None] = []
    for vectors in (each for each in (1, 2, 4, 8) if each <= max_vectors):
        found += [_by_lanes(problem.size, width, vectors) for width in widths]
        if WARP * vectors // 2 < plane_vectors <= MAX_THREADS * vectors:
            found.append(ByBlock(round_up(ceil_div(plane_vectors, vectors), WARP), vectors))
    for blocks in cluster_sizes(gpu):
        threads = round_up(ceil_div(plane_vectors, blocks * max_vectors), WARP)
        if blocks > 1 and 2 * WARP <= threads <= MAX_THREADS:
            found.append(ByCluster(blocks, threads, max_vectors))
        if plane_vectors >= 4 * blocks * GOOD_THREADS:
            found.append(_staged(problem, gpu, blocks, sharing=1))
    if plane_vectors > max_vectors * MAX_SHARING_THREADS:
        found += [_together(problem, gpu), Split(GOOD_THREADS, max_vectors)]
    return [each for each in dict.fromkeys(found) if each is not None]


def _for_channels_last(problem: Problem, gpu: Gpu) -> Path:
    times: dict[Path, float] = {}
    for table in resident_candidates(problem, gpu)[:1]:
        times[table] = resident_microseconds(problem, table, gpu)
    for tiles in tile_candidates(problem, gpu):
        times[tiles] = tile_microseconds(problem, tiles, gpu)
    return min(times, key=times.__getitem__)


def _for_contiguous(problem: Problem, gpu: Gpu) -> Path:
    """The fewest threads that hold a plane: the fewer, the cheaper their merge."""
    plane_vectors = ceil_div(problem.size, problem.width)
    max_vectors = MAX_VALUES_PER_THREAD // problem.width
    plane_threads = ceil_div(plane_vectors, max_vectors)  # the fewest whose registers hold a plane

    # A small tensor is quickest spread thinly. In a large one, each thread's fixed cost counts.
    per_sm = problem.planes * plane_vectors // gpu.multiprocessors
    good_vectors = 4 if per_sm >= 1536 else 2 if per_sm >= 512 else 1
    if plane_vectors <= 2 * WARP or (good_vectors > 1 and plane_threads <= WARP):
        # Vectors of 8 need 16 lanes, and a tiny plane would leave half of them idle.
        is_tiny = problem.size <= 64
        width = min(problem.width, 4) if is_tiny else problem.width
        vectors = max(good_vectors, 2 if is_tiny else ceil_div(plane_vectors, WARP))
        by_lanes = _by_lanes(problem.size, width, vectors)
        assert by_lanes is not None
        return by_lanes

    # Shared memory holds more than registers, so more loads are under way while a block computes.
    # But it takes longer to start, so it needs a stream of planes to keep up.
    streams = problem.nbytes > gpu.l2_bytes // 4
    if streams and plane_threads > MAX_SHARING_THREADS:
        for blocks in cluster_sizes(gpu):
            staged = _staged(problem, gpu, blocks, sharing=3)
            if staged and problem.planes * blocks >= gpu.multiprocessors:
                return staged

    has_clusters = gpu.capability >= FIRST_WITH_CLUSTERS
    if plane_threads <= (MAX_SHARING_THREADS if has_clusters else MAX_THREADS):
        vectors = max(good_vectors, next_power_of_two(ceil_div(plane_vectors, GOOD_THREADS)))
        vectors = min(vectors, max_vectors)
        return ByBlock(round_up(ceil_div(plane_vectors, vectors), WARP), vectors)

    if has_clusters and plane_threads <= MAX_CLUSTER_BLOCKS * MAX_SHARING_THREADS:
        blocks = min(MAX_CLUSTER_BLOCKS, next_power_of_two(ceil_div(plane_threads, GOOD_THREADS)))
        return ByCluster(blocks, round_up(ceil_div(plane_threads, blocks), WARP), max_vectors)

    # Reading x again from the L2 cache costs less than having blocks wait for each other.
    together = _together(problem, gpu) if streams else None
    return together or Split(GOOD_THREADS, max_vectors)


def _by_lanes(size: int, width: int, most_vectors: int) -> ByLanes | None:
    """A subwarp needs a lane for each of a plane's loose values."""
    plane_vectors = ceil_div(size, width)
    lanes = next_power_of_two(max(ceil_div(plane_vectors, most_vectors), 2 * width))
    return ByLanes(lanes, ceil_div(plane_vectors, lanes), width) if lanes <= WARP else None


def _room(problem: Problem, gpu: Gpu, sharing: int) -> int:
    """The bytes that a block can stage, if so many are to share an SM. Copies must be aligned."""
    share = gpu.shared_bytes_per_multiprocessor // sharing - SPARE_SHARED_BYTES
    return share if problem.alignment == VECTOR_BYTES else 0


def _staged(problem: Problem, gpu: Gpu, blocks: int, sharing: int) -> Staged | None:
    staged = Staged(blocks, GOOD_THREADS)
    return staged if staged.shared_bytes(problem) <= _room(problem, gpu, sharing) else None


def _together(problem: Problem, gpu: Gpu) -> Together | None:
    """Two blocks share each SM, so that one loads while the other waits."""
    round_bytes, blocks = MAX_SHARING_THREADS * VECTOR_BYTES, 2 * gpu.multiprocessors
    block_bytes = _room(problem, gpu, sharing=2) // round_bytes * round_bytes
    plane_bytes = problem.size * problem.dtype.itemsize
    if plane_bytes > blocks * block_bytes:
        return None
    rounds = ceil_div(problem.planes, blocks // ceil_div(plane_bytes, block_bytes))
    planes_at_once = ceil_div(problem.planes, rounds)
    return Together(blocks // planes_at_once, MAX_SHARING_THREADS, planes_at_once)
