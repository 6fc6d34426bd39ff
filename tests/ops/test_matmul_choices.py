"""Matmul's kernels, tiles and schedules, each forced in turn, and the rule that picks one."""

import dataclasses
import itertools
import random

import pytest
import torch

import warpwise as ww
from warpwise import jit
from warpwise.jit import MODELS
from warpwise.jit.replay import Replay
from warpwise.measure.suites.matmul import LAYOUTS, SEEDED
from warpwise.measure.tolerance import Tolerance, assert_close
from warpwise.ops.matmul import choices_for, launches, tile_sizes
from warpwise.ops.matmul.choice import candidates, worth_timing
from warpwise.ops.matmul.operands import product_of
from warpwise.ops.matmul.schedule import schedules
from warpwise.ops.matmul.tilings import FewRows, Hopper, RegisterTiles, TensorCores

FP32, FP16, BF16 = torch.float32, torch.float16, torch.bfloat16
WAYS = {
    "whole": lambda x: not x.split_tiles,
    "split": lambda x: x.split_tiles and not x.whole_tiles and not x.is_stream_k,
    "split tail": lambda x: x.split_tiles and x.whole_tiles and not x.is_stream_k,
    "stream": lambda x: x.is_stream_k,
}


def operands(m, n, k, layout, dtype, device="cpu", batches=((), ())):
    def matrix(batch, rows, columns, transposed):
        stored = torch.randn(
            *batch, *((columns, rows) if transposed else (rows, columns)), device=device
        )
        return stored.to(dtype).mT if transposed else stored.to(dtype)

    return [matrix(*each) for each in zip(batches, (m, k), (k, n), LAYOUTS[layout], strict=True)]


def described(a, b):
    gpu = jit.gpu_of(a.device)
    batch = torch.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    product = product_of(jit.Plan(gpu, ()), batch, a, b)
    on_hopper = None if gpu.capability == 90 and a.dtype != FP32 else False
    return product, candidates(gpu, product, on_hopper)


def multiply_by(choice, a, b):
    plan = jit.Plan(jit.gpu_of(a.device), (a, b), choice)
    return Replay(plan, launches.multiply.__wrapped__(plan, *plan.inputs, False), a.device).run(
        (a, b)
    )


def assert_product(c, a, b):
    assert_close(c, a.double() @ b.double(), Tolerance(terms=a.shape[-1]))


def small_gpu(monkeypatch, arch, sms):
    """So few SMs that a small product has several waves."""
    monkeypatch.setitem(MODELS, arch, dataclasses.replace(MODELS[arch], multiprocessors=sms))
    return jit.as_gpu(arch)


def traced(a, b, kind, tile, way, faults=False, **fields):
    def is_wanted(tiling):
        same_fields = all(getattr(tiling, name, None) == x for name, x in fields.items())
        return type(tiling) is kind and (tiling.m, tiling.n) == tile and same_fields

    choice = next(x for x in described(a, b)[1] if is_wanted(x.tiling) and WAYS[way](x.schedule))
    trace = ww.trace(multiply_by, choice, a, b, faults=faults)
    assert not trace.faults and not trace.warnings, trace
    assert_product(trace.result, a, b)
    return trace


# Partial tiles on every side, and enough steps to go round the ring of stages.
@pytest.mark.parametrize(
    ("arch", "kind", "tile", "aligned", "way", "sizes", "layout", "dtype"),
    [
        ("sm_75", RegisterTiles, (128, 128), True, "split", (137, 131, 45), "a@b", FP32),
        ("sm_75", RegisterTiles, (64, 128), False, "split tail", (137, 259, 37), "a.T@b.T", FP32),
        ("sm_80", RegisterTiles, (128, 32), False, "whole", (137, 35, 37), "a@b.T", FP32),
        ("sm_75", TensorCores, (256, 128), True, "whole", (265, 131, 69), "a@b", FP16),
        ("sm_80", TensorCores, (256, 128), True, "split tail", (265, 131, 261), "a@b", FP16),
        ("sm_80", TensorCores, (192, 160), True, "whole", (201, 163, 261), "a.T@b.T", FP16),
        ("sm_80", TensorCores, (32, 32), False, "split", (33, 35, 201), "a@b.T", BF16),
        ("sm_75", FewRows, (4, 8), True, "split", (3, 21, 1104), "a@b.T", FP16),
        ("sm_75", FewRows, (4, 8), False, "split", (3, 11, 1101), "a@b.T", FP16),
        ("sm_75", FewRows, (2, 16), False, "split tail", (2, 101, 601), "a@b", FP32),
    ],
    ids=str,
)
def test_portable_kernels(monkeypatch, arch, kind, tile, aligned, way, sizes, layout, dtype):
    with small_gpu(monkeypatch, arch, 2 if tile[0] == 64 else 3):
        traced(*operands(*sizes, layout, dtype), kind, tile, way, aligned=aligned)


@pytest.mark.parametrize(("arch", "k"), [("sm_75", 21), ("sm_80", 42)])
def test_a_tiny_k_takes_one_step_with_no_pipeline(arch, k):
    with jit.as_gpu(arch):
        a, b = operands(70, 134, k, "a@b", FP16)
        traced(a, b, TensorCores, (64, 128), "whole", stages=1, pairs=k % 2 == 0)
        longer = described(*operands(70, 134, 65, "a@b", FP16))[1]
        assert all(x.tiling.stages > 1 for x in longer)


def test_several_blocks_copy_a_long_row():
    with jit.as_gpu("sm_80"):
        trace = traced(*operands(9, 4101, 8, "a@b", FP16), TensorCores, (64, 128), "whole")
    assert trace.launches[0].name == "align_rows" and trace.launches[0].grid[:2] == (8, 2)


def test_even_rows_are_read_in_place_in_pairs():
    with jit.as_gpu("sm_80"):
        a, b = operands(70, 66, 166, "a.T@b", FP16)
        trace = traced(a, b, TensorCores, (64, 64), "whole", pairs=True)
        assert [each.name for each in trace.launches] == ["multiply_on_tensor_cores"]
        for odd in (b[:, 1:-1], b[:, :-1]):
            assert not any(getattr(x.tiling, "pairs", False) for x in described(a, odd)[1])


@pytest.mark.parametrize(
    ("tile", "cluster", "way", "sizes", "layout", "dtype"),
    [
        ((128, 256), (2, 1), "split tail", (520, 248, 136), "a@b", BF16),
        ((192, 192), (1, 2), "whole", (392, 200, 200), "a.T@b", FP16),
        ((128, 128), (2, 2), "whole", (300, 139, 136), "a@b.T", FP16),
        ((128, 160), (2, 1), "stream", (258, 168, 264), "a.T@b.T", BF16),
        ((64, 96), (1, 1), "stream", (70, 251, 776), "a@b.T", FP16),
        ((64, 64), (4, 1), "whole", (200, 72, 136), "a@b.T", FP16),
        ((144, 256), (1, 1), "split tail", (270, 520, 136), "a@b", BF16),  # swapped, like the next
        ((80, 64), (1, 1), "whole", (91, 131, 136), "a@b.T", FP16),
    ],
    ids=str,
)
def test_the_hopper_kernel(monkeypatch, tile, cluster, way, sizes, layout, dtype):
    kernel_for = Hopper.kernel

    def checking_its_size(tiling, product):
        source = (kernel := kernel_for(tiling, product)).source
        fits = f"\nstatic_assert(sizeof(Shared) == {tiling.shared_bytes(product)});"
        return jit.compile(source.text + fits, source.defines)[kernel.name]

    monkeypatch.setattr(Hopper, "kernel", checking_its_size)
    one_consumer = 64 in tile
    # All share their source, so one tile for each epilogue is enough for the slow -G build.
    faults = one_consumer and cluster == (1, 1)
    with small_gpu(monkeypatch, "sm_90", {"stream": 6 if cluster[0] > 1 else 4}.get(way, 5)):
        a, b = operands(*sizes, layout, dtype)
        trace = traced(a, b, Hopper, tile, way, faults=faults, cluster=cluster)
    (launch,) = (each for each in trace.launches if each.name == "multiply_on_hopper")
    assert launch.spill_bytes == 0
    # With fewer than its equal share, a consumer would wait for ever for the rest.
    assert one_consumer or launch.registers == 65536 // launch.block[0] // 8 * 8


def test_tma_reads_ragged_rows_in_place_and_splits_a_batch(monkeypatch):
    a, b = operands(9, 80, 200, "a@b.T", FP16, batches=((2, 1), (3,)))
    a[..., 197:], b[..., 197:, :] = torch.nan, torch.nan
    with small_gpu(monkeypatch, "sm_90", 4):
        trace = traced(
            a[..., :197], b[..., :197, :], Hopper, (64, 96), "split tail", cluster=(1, 1)
        )
    assert [each.name for each in trace.launches] == ["multiply_on_hopper", "add_partials"]


def test_a_matrix_times_a_vector_reads_the_matrix_once():
    a, b = operands(64, 1, 1024, "a@b", FP32)
    trace = traced(a, b, FewRows, (1, 8), "whole", faults=True)
    blocks = trace.counts.blocks
    assert trace.counts.load_sectors == (a.nbytes + blocks * b.nbytes) // 32


@pytest.mark.parametrize("arch", ["sm_75", "sm_80"])
@pytest.mark.parametrize(
    ("kind", "tile", "dtype"), [(RegisterTiles, (128, 128), FP32), (TensorCores, (256, 128), FP16)]
)
def test_largest_tiles_read_shared_memory_without_conflicts(arch, kind, tile, dtype):
    with jit.as_gpu(arch):
        a, b = operands(*tile, 64, "a@b", dtype)
        counts = traced(a, b, kind, tile, "whole").counts
    assert counts.load_bank_conflicts == 0
    assert counts.load_sectors == (a.nbytes + b.nbytes) // 32
    assert counts.store_sectors == tile[0] * tile[1] * dtype.itemsize // 32


@pytest.mark.parametrize("dtype", [FP32, FP16, BF16], ids=str)
@pytest.mark.parametrize("arch", ["sm_75", "sm_89", "sm_120"])
def test_tiles_fit_other_gpus(arch, dtype):
    with jit.as_gpu(arch) as gpu:
        product = product_of(jit.Plan(gpu, ()), (), *operands(99, 99, 99, "a@b", dtype))
        found = tile_sizes.portable_tilings(gpu, product)
        for tiling in found:
            on_tensor_cores = dtype == FP16 or (dtype == BF16 and arch != "sm_75")
            assert isinstance(tiling, TensorCores) == on_tensor_cores
            fitting = gpu.resident_blocks(tiling.threads, 1, tiling.shared_bytes(product))
            assert fitting >= tiling.min_blocks
        assert found[0].kernel(product).resources("cpu").spill_bytes == 0


def test_every_schedule_covers_each_step_once():
    rng = random.Random(0)
    for _ in range(300):
        tiles, steps, workers = rng.randint(1, 300), rng.randint(1, 200), rng.randint(1, 140)
        persistent = rng.random() < 0.5
        for each in list(schedules(tiles, steps, workers, persistent))[1:]:
            assert each.whole_tiles + each.split_tiles == tiles
            assert each.share <= each.steps
            assert steps <= each.steps < steps + each.share  # so no share is empty
            assert each.steps == steps if each.is_stream_k else each.steps % each.share == 0
            assert each.shares <= workers if persistent else not each.is_stream_k


def first_choice(arch, m, n, k, dtype):
    return choices_for(*operands(m, n, k, "a@b.T", dtype, "meta"), MODELS[arch])[0]


@pytest.mark.parametrize("dtype", [FP32, FP16], ids=str)
@pytest.mark.parametrize("arch", MODELS)
def test_the_rule_keeps_the_multiprocessors_busy(arch, dtype):
    sms, rng = MODELS[arch].multiprocessors, random.Random(0)
    for _ in range(8):
        m, n = rng.randint(3072, 5120), rng.randint(3072, 5120)
        tiling, schedule = first_choice(arch, m, n, 4096, dtype)
        places = tiling.workers(MODELS[arch]) // tiling.min_blocks
        waves = -(-schedule.whole_tiles // places) + -(-schedule.shares // places) / schedule.parts
        assert m * n / (waves * sms * tiling.m * tiling.n) > 0.8
        assert tiling.m * tiling.n >= 128 * 64

    tiling, schedule = first_choice(arch, 64, 64, 2**16, dtype)
    assert schedule.shares >= sms / 4
    assert isinstance(first_choice(arch, 1, 4096, 1024, dtype).tiling, FewRows)
    assert isinstance(first_choice(arch, 4096, 1, 1024, dtype).tiling, FewRows)


def test_rows_just_past_a_tile_swap_the_operands():
    for m in range(257, 289, 8):
        tiling = first_choice("sm_90", m, 24576, 4096, FP16).tiling
        assert tiling.swapped and -(-m // tiling.m) * tiling.m <= 288


def test_the_tuner_gets_a_few_candidates_with_names_of_their_own():
    for case in SEEDED[1].cases(seed=1, count=12):
        a, b = operands(*case.sizes.values(), FP16, "meta")
        choices = choices_for(a, b, MODELS["sm_90"])
        timed = worth_timing(choices)
        assert timed[0] == choices[0]
        assert 1 < len({(str(x.tiling), str(x.schedule)) for x in timed}) == len(timed) <= 24


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [FP32, FP16], ids=str)
@pytest.mark.parametrize("sizes", [(1304, 776, 1000), (5, 1777, 2999)], ids=str)
def test_every_tiling_of_this_gpu_with_every_kind_of_schedule(dtype, sizes):
    """The layouts take turns, as each is another kernel to compile."""
    layouts = [*LAYOUTS] if sizes[0] > 8 else ["a@b", "a@b.T"]
    for turn, layout in enumerate(layouts):
        a, b = operands(*sizes, layout, dtype, "cuda", batches=((2, 1), (3,)))
        choices = [x for x in described(a, b)[1] if sizes[0] > 8 or x.tiling.m * x.tiling.n <= 2048]
        found = list(dict.fromkeys(choice.tiling for choice in choices))
        for tiling, is_way in itertools.product(found[turn :: len(layouts)], WAYS.values()):
            for choice in [x for x in choices if x.tiling == tiling and is_way(x.schedule)][:1]:
                c = multiply_by(choice, a, b)
                assert_product(c, a, b)
                assert torch.equal(multiply_by(choice, a, b), c)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("dtype", "k"), [(FP32, 334), (FP16, 334), (FP16, 42), (FP16, 21)], ids=str
)
def test_every_tiling_that_reads_unaligned_rows_in_place(dtype, k):
    a, b = operands(262, 198, k, "a@b", dtype, "cuda", batches=((2, 1), (3,)))
    for choice in described(a, b)[1]:
        is_for_k = k > 64 or choice.tiling.variant.endswith("one step")
        if is_for_k and not choice.tiling.aligned and WAYS["whole"](choice.schedule):
            assert_product(multiply_by(choice, a, b), a, b)


@pytest.mark.gpu
def test_a_product_waits_for_the_one_before_it():
    """Under dependent launch, each starts while its input is still being written."""
    weight = torch.linalg.qr(torch.randn(1024, 1024, device="cuda"))[0].half()

    def chain(x, between):
        for _ in range(20):
            x = ww.ops.matmul(x, weight)
            between()
        return x

    for rows in (1, 40, 700):
        x = torch.randn(rows, 1024, device="cuda").half()
        expected, graph = chain(x, torch.cuda.synchronize), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            got = chain(x, lambda: None)
        graph.replay()
        assert torch.equal(got, expected)
