"""Tensors whose memory does not hold their values, in every operator and in raw launches."""

import pytest
import torch
from numba import cuda
from torch._subclasses import FakeTensor, FakeTensorMode
from torch.testing._internal.two_tensor import TwoTensor

import warpwise as ww
from warpwise import ops
from warpwise.ops.conv import narrow_conv

ROWS, IMAGE, HEADS, CHANNELS = (3, 16), (1, 8, 4, 4), (1, 2, 5, 16), (8,)
FILTERS = (8, 8, 1, 1)


def packed(scales):
    levels = torch.arange(16 * 128, device=scales.device).view(16, 128) % 3 - 1.0
    return ops.LowBitWeight(ops.LowBitWeight.quantize(levels, 2).codes, scales, 16)


def batch_norm(x, weight, bias, mean, variance, gamma, beta, residual):
    return ops.conv_batch_norm(x, weight, bias, mean, variance, gamma, beta, residual=residual)


def copied(source):
    destination = torch.empty(source.shape, dtype=source.dtype, device=source.device)
    ops.copy_rows(destination, source.detach())
    return destination


# name: the call, and the shapes of all its floating-point tensors
CALLS = {
    "argmax": (ops.argmax, [ROWS]),
    "conv_batch_norm": (batch_norm, [IMAGE, FILTERS, *[CHANNELS] * 5, IMAGE]),
    "conv_instance_norm": (
        lambda *tensors: ops.conv_instance_norm(*tensors[:5], residual=tensors[5]),
        [IMAGE, FILTERS, CHANNELS, CHANNELS, CHANNELS, IMAGE],
    ),
    "copy_rows": (copied, [ROWS]),
    "gated_residual": (ops.gated_residual, [ROWS] * 3),
    "group_norm": (lambda x, *affine: ops.group_norm(x, 2, *affine), [IMAGE, CHANNELS, CHANNELS]),
    "heads_to_tokens": (ops.heads_to_tokens, [HEADS]),
    "im2col": (lambda x: ops.im2col(x, 3), [IMAGE]),
    "instance_norm": (ops.instance_norm, [IMAGE, CHANNELS, CHANNELS]),
    "layer_norm": (ops.layer_norm, [ROWS, (16,), (16,)]),
    "low_bit_linear": (
        lambda x, scales, residual: ops.low_bit_linear(x, packed(scales), residual),
        [(1, 128), (1, 1, 16), (1, 16)],
    ),
    "low_bit_swiglu": (
        lambda x, gate, up: ops.low_bit_swiglu(x, packed(gate), packed(up)),
        [(1, 128), (1, 1, 16), (1, 1, 16)],
    ),
    "matmul": (ops.matmul, [ROWS, (16, 8)]),
    "modulate": (ops.modulate, [ROWS] * 3),
    "narrow_conv": (narrow_conv, [(1, 8, 6, 6), (2, 8, 5, 5), (2,)]),
    "rms_norm": (ops.rms_norm, [ROWS, (16,)]),
    "rope": (ops.rope, [HEADS, (5, 8), (5, 8)]),
    "swiglu": (ops.swiglu, [ROWS, ROWS]),
    "tokens_to_heads": (lambda x: ops.tokens_to_heads(x, 2), [(1, *ROWS)]),
    "upsample_nearest": (lambda x: ops.upsample_nearest(x, 2), [IMAGE]),
    "window_attention": (lambda *tensors: ops.window_attention(*tensors, 2), [HEADS] * 3),
}
each_call = pytest.mark.parametrize("name", CALLS)


def inputs_of(name, device):
    return [torch.rand(shape).add(0.1).to(device, torch.float16) for shape in CALLS[name][1]]


def negated_lazily(x):
    """x's values, shape and strides, over memory that holds -x."""
    return torch._neg_view(-x)


def zero_tensor(x):
    return torch._efficientzerotensor(x.shape, dtype=x.dtype, device=x.device)


def freed(x):
    x = torch.cat([x, x])[len(x) :]  # so that its address is not simply null
    x.untyped_storage().resize_(0)
    return x


def test_every_operator_is_listed():
    assert set(ops.__all__) - set(CALLS) == {"LowBitWeight", "hopper"}


@each_call
def test_a_negative_bit_on_any_argument(device, name):
    call, inputs = CALLS[name][0], inputs_of(name, device)
    expected = call(*inputs)  # which also fills every cache
    for place, x in enumerate(inputs):
        assert torch.equal(call(*inputs[:place], negated_lazily(x), *inputs[place + 1 :]), expected)


@pytest.mark.parametrize("name", [name for name in CALLS if name not in ("argmax", "copy_rows")])
def test_negative_bits_in_the_backward_pass(device, name):
    call, inputs = CALLS[name][0], inputs_of(name, device)

    def gradients(disguise):
        leaves = [disguise(x.clone()).requires_grad_() for x in inputs]
        y = call(*leaves)
        grad = torch.linspace(-1, 2, y.numel()).view(y.shape).to(y)
        return torch.autograd.grad(y, leaves, disguise(grad))

    torch.testing.assert_close(gradients(negated_lazily), gradients(lambda x: x))


def test_the_imaginary_part_of_a_conjugate(device):
    z = torch.randn(3, 16, dtype=torch.complex64, device=device)
    torch.testing.assert_close(ops.matmul(z.conj().imag, z.real.T), -z.imag @ z.real.T)
    torch.testing.assert_close(ops.swiglu(z.real, z.conj().imag), -ops.swiglu(z.real, z.imag))
    source = torch.randn(3, 16, device=device)
    ops.copy_rows(z.conj().imag, source)
    assert torch.equal(z.imag, -source)


@each_call
def test_a_zero_tensor_is_zeros_and_not_a_missing_argument(device, name):
    call, (*others, last) = CALLS[name][0], inputs_of(name, device)
    if name == "layer_norm":  # a missing bias is zeros too, but a missing weight is ones
        last = others.pop()
    assert torch.equal(call(*others, zero_tensor(last)), call(*others, torch.zeros_like(last)))


@pytest.mark.parametrize("name", [n for n in CALLS if n != "copy_rows" and "low_bit" not in n])
def test_fake_tensors_give_a_fake_result(name):
    mode = FakeTensorMode()
    fakes = [mode.from_tensor(x) for x in inputs_of(name, "cpu")]
    assert isinstance(CALLS[name][0](*fakes), FakeTensor)


def test_a_subclass_gets_its_turn(device):
    a, b = inputs_of("swiglu", device)
    both = ops.swiglu(TwoTensor(a, b), a)
    assert torch.equal(both.a, ops.swiglu(a, a))
    assert torch.equal(both.b, ops.swiglu(b, a))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [(torch.Tensor.to_sparse, "layout torch.sparse_coo"), (freed, "no memory")],
)
def test_an_operator_names_the_argument_that_has_no_memory(device, spoil, message):
    gate, up = inputs_of("swiglu", device)
    with pytest.raises(ValueError, match=f"^up .*{message}"):
        ops.swiglu(gate, spoil(up))


def test_batch_norm_is_one_node_of_a_graph(device):
    inputs = inputs_of("conv_batch_norm", device)
    compiled = torch.compile(batch_norm, fullgraph=True, backend="aot_eager")
    assert torch.equal(compiled(*inputs), batch_norm(*inputs))


unreachable = pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (negated_lazily, "negative bit"),
        (lambda x: torch.complex(x, x).conj(), "conjugate bit"),
        (zero_tensor, "ZeroTensor"),
        (torch.Tensor.to_sparse, "sparse"),
        (lambda x: TwoTensor(x, x), "TwoTensor"),
        (freed, "no memory"),
    ],
)


@unreachable
def test_a_raw_launch_refuses_them(device, spoil, message):
    module = ww.compile("__global__ void clear(void* x) { *static_cast<float*>(x) = 0; }")
    with pytest.raises(ValueError, match=f"'x' .*{message}"):
        module.clear[1, 1](spoil(torch.ones(4, device=device)))


@unreachable
def test_a_numba_launch_refuses_them(device, spoil, message):
    @cuda.jit
    def clear(x):
        x[0] = 0

    with pytest.raises(ValueError, match=f"'x' .*{message}"):
        ww.wrap(clear)[1, 1](spoil(torch.ones(4, device=device)))
