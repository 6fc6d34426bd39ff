"""GroupNorm against float64, in the emulator and on the GPU."""

import pytest
import torch
import torch.nn.functional as F
from tests.ops.inputs import sloped

from warpwise import jit, ops
from warpwise.jit import MODELS
from warpwise.measure.tolerance import Tolerance, assert_close
from warpwise.ops.group_norm import staged


def check_group_norm(x, groups, silu=True, affine_dtype=None):
    weight, bias = torch.randn(2, x.shape[1]).to(x.device, affine_dtype or x.dtype)
    expected = F.group_norm(x.double().contiguous(), groups, weight.double(), bias.double())
    y = ops.group_norm(x, groups, weight, bias, silu=silu)
    assert_close(y, F.silu(expected) if silu else expected, Tolerance(terms=x[0].numel() // groups))
    return y


def image(shape, device, dtype, layout=torch.contiguous_format):
    x = sloped(*shape[:2], shape[2] * shape[3]).view(shape)
    return x.to(device, dtype).contiguous(memory_format=layout)


def test_a_large_mean_costs_no_accuracy(device, layout):
    check_group_norm(1000 + 0.01 * image((2, 6, 5, 7), device, torch.float32, layout), 2)


@pytest.mark.parametrize(
    ("shape", "groups", "dtype", "kernel"),
    [
        ((2, 6, 5, 7), 2, torch.float32, "groups_by_block"),
        ((2, 12, 20, 22), 4, torch.float16, "groups_by_block"),
        ((1, 6, 104, 108), 2, torch.bfloat16, "groups_in_chunks"),
        ((2, 12, 104, 108), 4, torch.float32, "groups_together"),
        ((1, 6, 103, 109), 2, torch.bfloat16, "groups_in_chunks"),
        ((2, 12, 103, 109), 4, torch.float32, "groups_together"),
    ],
)
def test_every_portable_path_for_contiguous_groups(device, shape, groups, dtype, kernel):
    x = image(shape, device, dtype)
    with jit.as_gpu("sm_75"):
        check_group_norm(x, groups)
        report = jit.trace(ops.group_norm, x.cpu(), groups, faults=False)
    assert report.launches[-1].name.startswith(kernel)


@pytest.mark.parametrize(
    ("shape", "groups", "dtype", "kernel"),
    [
        ((2, 40, 7, 9), 4, torch.float16, "staged_slabs"),
        ((2, 64, 5, 9), 4, torch.float32, "staged_slabs"),
        ((2, 36, 7, 9), 4, torch.float16, "normalize_pixels"),
        ((1, 40, 31, 33), 8, torch.bfloat16, "normalize_pixels"),
    ],
)
def test_channels_last_groups_may_straddle_vectors_and_slabs(device, shape, groups, dtype, kernel):
    x = image(shape, device, dtype, torch.channels_last)
    with jit.as_gpu("sm_75"):
        assert check_group_norm(x, groups, affine_dtype=torch.float32).stride() == x.stride()
        report = jit.trace(ops.group_norm, x.cpu(), groups)
    assert report.launches[-1].name.startswith(kernel)
    assert not report.faults


def test_staged_slabs_keep_their_digits_beside_a_large_mean(device):
    layout = torch.channels_last
    x = 1000 + 0.01 * image((2, 12, 20, 22), device, torch.float32, layout)
    weight, bias = torch.randn(2, 12).to(device)

    @jit.planned
    def normalize(plan, x, weight, bias):
        y = plan.empty(x.shape, x.dtype, layout)
        staging = staged.Staging(1, 6, 12)
        shared = x, y, weight, bias, 1e-5, plan.empty((2, 4, 4), torch.float32)
        staged.launch(plan, staging, shared, 4, x.dtype, x.dtype, False)
        return y

    y = normalize((x, weight, bias))
    expected = F.group_norm(x.double().contiguous(), 4, weight.double(), bias.double())
    assert_close(y, expected, Tolerance(terms=3 * 20 * 22))


@pytest.mark.parametrize("gpu", MODELS.values(), ids=MODELS)
def test_only_a_gpu_with_clusters_stages_a_group_in_several_blocks(gpu):
    staging = staged.for_channels_last(torch.Size([2, 320, 64, 64]), 32, 2, gpu)
    if gpu.capability < 90:
        assert staging is None
    elif gpu.name == "H100" or staging:
        assert 1 < staging.blocks <= 8
        assert 2 * staging.shared_bytes < gpu.shared_bytes_per_multiprocessor


def test_groups_in_any_layout(device, layout, misaligned):
    x = image((2, 6, 5, 7), device, torch.float32, layout)
    check_group_norm(misaligned(x), 3)
    check_group_norm(x[:, :, ::2], 6, silu=False)
    check_group_norm(x.flatten(2), 1)
    check_group_norm(x[:, :, 0, 0], 2)


@pytest.mark.gpu
@pytest.mark.parametrize(
    "shape",
    [
        (2, 1280, 16, 16),
        (2, 320, 64, 64),
        (2, 320, 63, 65),
        (1, 128, 512, 512),
        (2200, 64, 2, 2),
        (4, 512, 60, 62),
        (16, 512, 64, 64),
    ],
)
def test_large_groups(shape, dtype, layout):
    check_group_norm(image(shape, "cuda", dtype, layout), 32)
