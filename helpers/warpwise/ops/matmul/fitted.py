"""The cost model's constants for each variant of a kernel.

They were fitted to sweeps on an H200 by `python -m validation.matmul_costs`. They are all for one
SM, so on another GPU the times are wrong, but their order should be about right. A constant for
what a kernel never does, such as clusters off Hopper, has no effect.
"""

from warpwise.ops.matmul.costs import Costs

# fmt: off
COSTS: dict[str, Costs] = {
    "hopper/matmul.cu": Costs(
        launch=1160, per_million_products=302, per_thousand_factors=0.623,
        per_thousand_along_k=0.0579, per_kb_loaded=2.53, per_kb_contended=7.05, per_kb_stored=4.07,
        per_kb_stored_contended=15.4, per_kb_first=22, per_kb_of_memory=29, step_latency=44.3,
        round_trip=469, warp_products=3.66, warp_loads=0.0888, tile_latency=442, warp_stores=8.17,
        cluster_step=39.5, fix_up=1000, per_kb_of_partials=47.1, per_part=56, copy=1370,
        per_kb_copied=77.2, straddling=0.16, split_loads=0.61, zeros=2.99, straddled=0.0105,
        narrow=0.104, ragged=6.32, split_sectors=0.878, swapped=2.47, odd_width=4.51,
        multicast=1.04, unshared=0.241, few_readers=0.267, stream_k=0.283, idle_help=0.0289,
        overlap=7.72, latency_overlap=2.88, memory_overlap=2.81,
    ),
    "tensor_cores.cu": Costs(
        launch=739, per_million_products=332, per_thousand_factors=3.88, per_thousand_along_k=0.091,
        per_kb_loaded=1.18, per_kb_contended=8.85, per_kb_stored=6.57, per_kb_stored_contended=22.9,
        per_kb_first=9.69, per_kb_of_memory=15.8, step_latency=115, round_trip=1,
        warp_products=6.69, warp_loads=0.317, tile_latency=1300, warp_stores=96.6, cluster_step=30,
        fix_up=788, per_kb_of_partials=29.1, per_part=69.9, copy=1220, per_kb_copied=72.1,
        straddling=0.0907, split_loads=0.665, zeros=2, straddled=0.0473, narrow=0.641, ragged=3.25,
        split_sectors=0.218, swapped=0.1, odd_width=0.5, multicast=1, unshared=0.171,
        few_readers=0.0826, stream_k=1, idle_help=0.00934, overlap=4.9, latency_overlap=1,
        memory_overlap=1.22,
    ),
    "tensor_cores.cu unaligned": Costs(
        launch=310, per_million_products=251, per_thousand_factors=0.225,
        per_thousand_along_k=0.123, per_kb_loaded=29, per_kb_contended=0.414, per_kb_stored=1.93,
        per_kb_stored_contended=15.2, per_kb_first=3.17, per_kb_of_memory=4.12, step_latency=437,
        round_trip=1, warp_products=40.2, warp_loads=48.7, tile_latency=1060, warp_stores=438,
        cluster_step=30, fix_up=935, per_kb_of_partials=50.4, per_part=66.8, copy=1190,
        per_kb_copied=173, straddling=0.168, split_loads=0.078, zeros=2, straddled=0.0697,
        narrow=15.8, ragged=1.58, split_sectors=0.154, swapped=0.1, odd_width=0.5, multicast=1,
        unshared=0.204, few_readers=0.109, stream_k=1, idle_help=0.205, overlap=17.6,
        latency_overlap=1, memory_overlap=1.57,
    ),
    "tensor_cores.cu in one step": Costs(
        launch=658, per_million_products=266, per_thousand_factors=0.226,
        per_thousand_along_k=0.123, per_kb_loaded=19.9, per_kb_contended=0.403, per_kb_stored=8.89,
        per_kb_stored_contended=6.58, per_kb_first=3.23, per_kb_of_memory=5.44, step_latency=287,
        round_trip=0.999, warp_products=39.3, warp_loads=34.3, tile_latency=314, warp_stores=461,
        cluster_step=30, fix_up=840, per_kb_of_partials=60.6, per_part=66.3, copy=1190,
        per_kb_copied=173, straddling=0.653, split_loads=0.262, zeros=2, straddled=0.0802,
        narrow=8.79, ragged=1.09, split_sectors=0.171, swapped=0.1, odd_width=0.5, multicast=1,
        unshared=0.2, few_readers=0.1, stream_k=1, idle_help=0.201, overlap=17.5,
        latency_overlap=1.05, memory_overlap=1.22,
    ),
    "tensor_cores.cu in pairs": Costs(
        launch=249, per_million_products=332, per_thousand_factors=16.6, per_thousand_along_k=0.127,
        per_kb_loaded=18.2, per_kb_contended=0.17, per_kb_stored=3.57, per_kb_stored_contended=34,
        per_kb_first=3.27, per_kb_of_memory=4.96, step_latency=20.2, round_trip=0.96,
        warp_products=29.9, warp_loads=5.86, tile_latency=1620, warp_stores=123, cluster_step=30,
        fix_up=706, per_kb_of_partials=34.5, per_part=64.2, copy=1190, per_kb_copied=173,
        straddling=0.343, split_loads=0.0947, zeros=2, straddled=0.0748, narrow=2, ragged=3.81,
        split_sectors=0.188, swapped=0.1, odd_width=0.5, multicast=1, unshared=0.205,
        few_readers=0.175, stream_k=1, idle_help=0.0603, overlap=17.3, latency_overlap=1,
        memory_overlap=1,
    ),
    "register_tiles.cu": Costs(
        launch=1220, per_million_products=1450, per_thousand_factors=77.4,
        per_thousand_along_k=16.6, per_kb_loaded=0.972, per_kb_contended=2.01, per_kb_stored=4.52,
        per_kb_stored_contended=12.8, per_kb_first=6.07, per_kb_of_memory=37.7, step_latency=43,
        round_trip=0.986, warp_products=24700, warp_loads=153, tile_latency=5.68, warp_stores=5.52,
        cluster_step=30, fix_up=825, per_kb_of_partials=50.3, per_part=81.4, copy=1570,
        per_kb_copied=65.6, straddling=0.45, split_loads=0.391, zeros=2, straddled=0.149,
        narrow=0.711, ragged=1.22, split_sectors=0.505, swapped=0.1, odd_width=0.5, multicast=1,
        unshared=0.912, few_readers=0.1, stream_k=1, idle_help=0.0398, overlap=1.07,
        latency_overlap=3.49, memory_overlap=150,
    ),
    "register_tiles.cu unaligned": Costs(
        launch=1280, per_million_products=2890, per_thousand_factors=43.1,
        per_thousand_along_k=63.1, per_kb_loaded=2.73, per_kb_contended=8.45, per_kb_stored=12.7,
        per_kb_stored_contended=11.9, per_kb_first=6.76, per_kb_of_memory=35.1, step_latency=294,
        round_trip=1, warp_products=28300, warp_loads=9.36, tile_latency=5.52, warp_stores=7.44,
        cluster_step=30, fix_up=712, per_kb_of_partials=71.5, per_part=71.6, copy=1290,
        per_kb_copied=58.6, straddling=0.428, split_loads=0.142, zeros=2, straddled=0.473,
        narrow=0.388, ragged=0.98, split_sectors=0.126, swapped=0.1, odd_width=0.5, multicast=1,
        unshared=0.322, few_readers=0.102, stream_k=1, idle_help=0.00861, overlap=1.49,
        latency_overlap=4.22, memory_overlap=8.85,
    ),
    "matrix_vector.cu": Costs(
        launch=1180, per_million_products=10300, per_thousand_factors=3.31,
        per_thousand_along_k=18.2, per_kb_loaded=3.58, per_kb_contended=0.957, per_kb_stored=198,
        per_kb_stored_contended=11.5, per_kb_first=0.368, per_kb_of_memory=23.9, step_latency=301,
        round_trip=0.999, warp_products=66700, warp_loads=21, tile_latency=3.96, warp_stores=52.3,
        cluster_step=30, fix_up=987, per_kb_of_partials=843, per_part=58.4, copy=1900,
        per_kb_copied=70, straddling=1.82, split_loads=0.22, zeros=2, straddled=0.0514,
        narrow=0.341, ragged=2.29, split_sectors=0.2, swapped=0.1, odd_width=0.5, multicast=1,
        unshared=0.169, few_readers=0.484, stream_k=1, idle_help=0.00662, overlap=3.27,
        latency_overlap=4.55, memory_overlap=1.56,
    ),
    "matrix_vector.cu unaligned": Costs(
        launch=714, per_million_products=10200, per_thousand_factors=27.3,
        per_thousand_along_k=0.98, per_kb_loaded=2.38, per_kb_contended=2.9, per_kb_stored=269,
        per_kb_stored_contended=10.2, per_kb_first=1.22, per_kb_of_memory=11.4, step_latency=84.8,
        round_trip=0.987, warp_products=107000, warp_loads=117, tile_latency=5.1, warp_stores=49.7,
        cluster_step=30, fix_up=968, per_kb_of_partials=565, per_part=87.9, copy=1900,
        per_kb_copied=70, straddling=0.666, split_loads=0.255, zeros=2, straddled=0.0768,
        narrow=2.62, ragged=1.74, split_sectors=0.2, swapped=0.1, odd_width=0.5, multicast=1,
        unshared=0.167, few_readers=0.913, stream_k=1, idle_help=0.0106, overlap=1.1,
        latency_overlap=9.14, memory_overlap=1,
    ),
}
# fmt: on
