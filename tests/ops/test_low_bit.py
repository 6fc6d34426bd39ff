"""Low-bit weights: the stored format, and the kernels against float64."""

import itertools
from dataclasses import replace

import pytest
import torch
import torch.nn.functional as F

from warpwise import jit, ops
from warpwise.measure.tolerance import Tolerance, assert_close
from warpwise.ops import LowBitWeight
from warpwise.ops.low_bit import choice
from warpwise.ops.low_bit.operators import MOST_TOKENS
from warpwise.ops.low_bit.tiling import CudaCores, Gemm, Gemv, Hopper, Layer


def matrix(rows, groups, bits):
    """Levels times scales, which quantizing keeps exactly."""
    shape = rows, groups, 128
    levels = torch.randint(-1, 2, shape) if bits == 2 else 2 * torch.randint(0, 2, shape) - 1
    return (levels * (0.05 + torch.rand(rows, groups, 1) / 8).half().float()).flatten(1)


def check_both_layers(device, dtype, bits, tokens, rows, groups):
    first, second = (matrix(rows, groups, bits).to(device) for _ in range(2))
    gate, up = LowBitWeight.quantize(first, bits), LowBitWeight.quantize(second, bits)
    x = torch.randn(tokens, 128 * groups).to(device, dtype)
    residual = torch.randn(tokens, rows).to(device, dtype)
    product, other = F.linear(x.double(), first.double()), F.linear(x.double(), second.double())
    tolerance = Tolerance(terms=128 * groups)
    assert_close(ops.low_bit_linear(x, gate), product, tolerance)
    assert_close(ops.low_bit_linear(x, gate, residual), product + residual, tolerance)
    assert_close(ops.low_bit_swiglu(x, gate, up), F.silu(product) * other, tolerance)


def check_extreme_scales(device, dtype, bits, tokens):
    """Zeros, and float16's largest and smallest, in every order."""
    scales = torch.tensor(list(itertools.product([0, 65_504, 2**-24, 3 * 2**-24], repeat=3)))
    weights = matrix(len(scales), 3, bits).sign() * scales.repeat_interleave(128, dim=1)
    largest = scales.amax(dim=1).to(device)
    packed = LowBitWeight.quantize(weights, bits).to(device)
    for size, judged in (2**-8, largest > 1), (2**12, largest < 1):  # results that float16 holds
        x = (size * torch.randn(tokens, 384)).to(device, dtype)
        got, expected = ops.low_bit_linear(x, packed), F.linear(x.double(), weights.to(x.double()))
        assert_close(got[:, judged], expected[:, judged], Tolerance(terms=384))
        assert not got[:, 0].any()


@pytest.mark.parametrize("bits", [1, 2])
def test_levels_times_scales_are_kept_exactly(bits):
    weights = matrix(21, 3, bits)
    packed = LowBitWeight.quantize(weights, bits)
    assert torch.equal(packed.dequantize(), weights)
    assert (packed.shape, packed.bits) == ((21, 384), bits)
    assert packed.nbytes == 32 * 3 * (16 * bits + 2)


def test_rounding():
    row = torch.tensor([3.0, -1.0, 0.25, -0.25]).repeat(1, 32)
    assert LowBitWeight.quantize(row, 1).dequantize()[0, :4].tolist() == [1.125, -1.125] * 2
    assert LowBitWeight.quantize(row, 2).dequantize()[0, :4].tolist() == [2, -2, 0, 0]
    assert not LowBitWeight.quantize(torch.zeros(1, 128), 2).dequantize().any()


def test_format_1_as_the_manual_states_it():
    codes = torch.zeros(1, 1, 32, 4, dtype=torch.int32)
    # Lane 6 holds columns 64 to 95 of rows 2 and 3. Its last word has row 3's columns 80 to 95.
    codes[0, 0, 6, 3] = 0b01 << 14 | 0b11 << 28
    scales = torch.arange(16.0).half().view(1, 1, 16)
    state = {"format": torch.tensor(1), "rows": torch.tensor(5), "codes": codes, "scales": scales}
    expected = torch.zeros(5, 128)
    expected[3, 80], expected[3, 83] = 3, -3
    assert torch.equal(LowBitWeight.from_state_dict(state).dequantize(), expected)


def test_saving_and_loading(tmp_path):
    packed = LowBitWeight.quantize(torch.randn(5, 256), 1)
    torch.save(packed.state_dict(), tmp_path / "weight.pt")
    state = torch.load(tmp_path / "weight.pt", weights_only=True)
    assert torch.equal(LowBitWeight.from_state_dict(state).dequantize(), packed.dequantize())
    with pytest.raises(ValueError, match="in format 2"):
        LowBitWeight.from_state_dict(state | {"format": torch.tensor(2)})


@pytest.mark.parametrize(
    ("dtype", "bits", "tokens", "rows", "groups"),
    [
        (torch.float16, 1, 1, 17, 1),
        (torch.float16, 2, 11, 5, 43),
        (torch.bfloat16, 1, 3, 33, 9),
        (torch.float32, 2, 1, 20, 9),
        (torch.float32, 1, 9, 20, 2),
    ],
)
def test_the_chosen_kernel(device, dtype, bits, tokens, rows, groups):
    check_both_layers(device, dtype, bits, tokens, rows, groups)


@pytest.mark.parametrize(
    ("tiling", "arch", "dtype", "bits"),
    [
        (Gemv(bands=2, warps=8, depth=4), "sm_75", torch.float16, 2),
        (Gemm(bands=1, warps=4, token_tiles=4, stages=2), "sm_75", torch.float16, 1),
        (Gemm(bands=2, warps=4, token_tiles=4, stages=4, splits=2), "sm_80", torch.bfloat16, 2),
        (CudaCores(warps=8, tokens=8), "sm_75", torch.bfloat16, 2),
        (Hopper(tokens=80, consumers=1), "sm_90", torch.float16, 2),
        (Hopper(tokens=32, consumers=2, splits=3), "sm_90", torch.bfloat16, 1),
    ],
    ids=str,
)
@pytest.mark.usefixtures("fresh_plans")
def test_tilings_that_large_layers_or_other_gpus_get(monkeypatch, tiling, arch, dtype, bits):
    """An emulated launch raises at any fault."""
    monkeypatch.setattr(choice, "ranked", lambda *_: [tiling])
    with jit.as_gpu(arch):
        check_both_layers("cpu", dtype, bits, tokens=35, rows=70 + bits, groups=7)
        check_extreme_scales("cpu", dtype, bits, tokens=3)


@pytest.mark.usefixtures("fresh_plans")
def test_a_persistent_block_takes_several_work_tiles(monkeypatch):
    monkeypatch.setattr(choice, "ranked", lambda *_: [Hopper(tokens=16, consumers=2)])
    monkeypatch.setitem(jit.MODELS, "sm_90", replace(jit.MODELS["sm_90"], multiprocessors=1))
    with jit.as_gpu("sm_90"):
        check_both_layers("cpu", torch.float16, 1, tokens=19, rows=136, groups=3)
        check_extreme_scales("cpu", torch.float16, 1, tokens=3)


@pytest.mark.parametrize("gpu", jit.MODELS.values(), ids=jit.MODELS)
def test_what_can_be_chosen_fits_and_no_split_is_empty(gpu):
    for matrices, tokens, groups in itertools.product((1, 2), (1, 200, MOST_TOKENS), (1, 3, 64)):
        layer = Layer(torch.float16, 2, matrices, tokens, 1000, groups)
        for tiling in choice.ranked(layer, gpu, None if gpu.capability == 90 else False):
            assert tiling.splits <= groups
            assert tiling.grid(layer)[1] <= 65_535
            if isinstance(tiling, Gemm):
                assert tiling.shared_bytes(layer) <= gpu.shared_bytes_per_block


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("on_hopper", "dtype", "bits", "tokens", "rows"),
    [
        (None, torch.float16, 1, 1, 8200),
        (False, torch.float16, 2, 60, 8200),
        (False, torch.float16, 1, 500, 8201),
        (True, torch.bfloat16, 2, 130, 8201),
        (True, torch.float16, 2, 30, 1000),
        (True, torch.float16, 1, 500, 8200),
    ],
)
def test_large_layers(on_hopper, dtype, bits, tokens, rows):
    with ops.hopper.use(on_hopper):
        check_both_layers("cuda", dtype, bits, tokens, rows, groups=33)
        check_extreme_scales("cuda", dtype, bits, tokens)


def test_views_batches_and_no_tokens(device):
    weights = matrix(5, 1, 2).to(device)
    packed = LowBitWeight.quantize(weights, 2)
    x = torch.randn(2, 3, 129).to(device, torch.float16)[..., 1:]
    for each in (x, x[0, 0], x[:0]):
        expected = F.linear(each.double(), weights.double())
        assert_close(ops.low_bit_linear(each, packed), expected, Tolerance(terms=128))


def test_gradients(device):
    weights = matrix(5, 1, 2).to(device)
    x = torch.randn(3, 128, device=device, requires_grad=True)
    grad = torch.randn(3, 5, device=device)
    ops.low_bit_linear(x, LowBitWeight.quantize(weights, 2)).backward(grad)
    assert_close(x.grad, grad.double() @ weights.double(), Tolerance(terms=5))


def test_bad_arguments_are_named():
    packed, x = LowBitWeight.quantize(torch.ones(4, 128), 1), torch.ones(128)
    with pytest.raises(ValueError, match="whole groups of 128"):
        LowBitWeight.quantize(torch.ones(4, 100), 1)
    with pytest.raises(ValueError, match="bits must be 1, or 2"):
        LowBitWeight.quantize(torch.ones(4, 128), 4)
    for bits in (1, 2):
        with pytest.raises(ValueError, match="must be finite"):
            LowBitWeight.quantize(torch.full((1, 128), torch.nan), bits)
    with pytest.raises(TypeError, match="must be a LowBitWeight"):
        ops.low_bit_linear(x, torch.ones(4, 128))
    with pytest.raises(ValueError, match=r"\[\.\.\., 128\]"):
        ops.low_bit_linear(x[:64], packed)
    with pytest.raises(ValueError, match="same shape and bits"):
        ops.low_bit_swiglu(x, packed, LowBitWeight.quantize(torch.ones(4, 128), 2))
