"""The backward kernels of the norms, SwiGLU and RoPE, against float64."""

import pytest
import torch
import torch.nn.functional as F
from tests.ops.inputs import sloped

from warpwise import jit, ops
from warpwise.measure.tolerance import Tolerance, assert_close
from warpwise.measure.training import both_passes
from warpwise.ops.layer_norm.backward import Sharing, differentiate


def check(ours, theirs, *inputs, terms=1, grad=None, frozen=()):
    """Returns the names of the kernels that ran, if they were emulated."""
    wanted = [place for place in range(len(inputs)) if place not in frozen]
    exact = [each.double().contiguous() for each in inputs]
    grad = torch.randn_like(theirs(*exact)).to(inputs[0].dtype) if grad is None else grad
    expected = both_passes(theirs, wanted)(*exact, grad.double().contiguous())
    run, names = both_passes(ours, wanted), []
    if grad.is_cuda:
        results = run(*inputs, grad)
        assert all(map(torch.equal, results, run(*inputs, grad)))
    else:
        report = jit.trace(run, *inputs, grad)
        assert report.faults == []
        results, names = report.result, [each.name.partition("<")[0] for each in report.launches]
    for got, right in zip(results, expected, strict=True):
        assert_close(got, right, Tolerance(terms))
    assert [each.dtype for each in results[1:]] == [inputs[place].dtype for place in wanted]
    return names


def layer_norm(x, weight=1, bias=0):
    return F.layer_norm(x, x.shape[-1:]) * weight + bias


def rms_norm(x, weight):
    return F.rms_norm(x, x.shape[-1:], eps=1e-6) * weight


def group_norm(groups):
    return (
        lambda x, *affine: ops.group_norm(x, groups, *affine, silu=True),
        lambda x, *affine: F.silu(F.group_norm(x, groups, *affine)),
    )


def rope(x, cos, sin):
    a, b = x[..., 0::2], x[..., 1::2]
    return torch.stack((a * cos - b * sin, a * sin + b * cos), dim=-1).flatten(-2)


def swiglu(x):
    gate, up = x.chunk(2, dim=-1)
    return F.silu(gate) * up


def test_rows_of_several_warps_beside_a_large_mean(device):
    x = (1000 + 0.1 * sloped(5, 4096)).to(device)
    names = check(ops.layer_norm, layer_norm, x, *torch.randn(2, 4096).to(x), terms=4096)
    assert names in ([], ["rows_by_block", "rows_backward", "sum_partials"])


def test_blocks_that_take_many_rows_in_turn(device):
    x, grad, weight = sloped(11, 1100).to(device), *torch.randn(2, 11, 1100).to(device)
    weight = weight[0]
    sharing = Sharing(lanes=96, vectors=4, rows=2, parts=2)
    got = differentiate((x, grad, weight), 1e-5, True, 1, x.dtype, sharing)
    exact = (each.double() for each in (x, weight, weight, grad))
    for ours, right in zip(got, both_passes(layer_norm, range(3))(*exact)[1:], strict=True):
        assert_close(ours.view(right.shape), right, Tolerance(1100))


def test_each_head_of_a_slice_with_parameters_of_two_dtypes(device):
    x = sloped(2, 5, 3, 6, 64).to(device, torch.float16)[:, :, 1]
    weight, bias = torch.randn(2, 6, 64).to(device)
    check(ops.layer_norm, layer_norm, x, weight, bias.half(), terms=64)


def test_a_row_too_long_for_a_block(device):
    x = sloped(3, 8200).to(device, torch.bfloat16)
    names = check(ops.rms_norm, rms_norm, x, torch.randn(8200).to(x), terms=8200)
    assert names == [] or "measure_rows" in names


def test_a_frozen_weight_costs_no_sums(device):
    x, weight = torch.randn(5, 7, 128).to(device), torch.randn(128).to(device)
    ones = torch.ones(()).to(device).expand(x.shape)  # the gradient of `.sum()`
    assert "sum_partials" not in check(
        ops.rms_norm, rms_norm, x, weight, grad=ones, frozen=[1], terms=128
    )


@pytest.mark.parametrize(("height", "width"), [(26, 30), (27, 29)])
def test_groups_of_several_parts_beside_a_large_mean(device, layout, height, width):
    x = (1000 + sloped(2, 12, height * width)).view(2, 12, height, width)
    x = x.to(device, memory_format=layout)
    names = check(*group_norm(4), x, *torch.randn(2, 12).to(x), terms=3 * height * width)
    assert names == [] or names[-2] == "finish_sums"


def test_a_result_may_be_changed_in_place(device):
    x = torch.randn(2, 16, 8, 16).to(device)
    ours, theirs = group_norm(2)
    check(lambda x: ours(x).mul_(2), lambda x: 2 * theirs(x), x, terms=1024)


def test_swiglu_of_one_projection_or_two(device):
    x = 3 * torch.randn(9, 512).to(device)
    assert check(ops.swiglu, swiglu, x) in ([], ["swiglu", "swiglu_backward"])
    check(ops.swiglu, lambda gate, up: F.silu(gate) * up, x[:, 0::2], x[:1, :256].expand(9, -1))


def test_silus_slope_does_not_overflow(device):
    gate = torch.tensor([-1e30, -200, 200, 1e30]).to(device).requires_grad_()
    ops.swiglu(gate, torch.ones_like(gate)).sum().backward()
    assert gate.grad.tolist() == [0, 0, 1, 1]


def test_rope_turns_the_gradient_back(device):
    x, (cos, sin) = torch.randn(2, 8, 9, 64).to(device), torch.randn(2, 9, 32).to(device)
    assert check(ops.rope, rope, x, cos, sin, frozen=[1, 2]) in ([], ["rope", "rope"])


# The shapes are those of test_transformer_contracts.py, so the kernels are compiled once.
CALLS = {
    "layer_norm": (ops.layer_norm, layer_norm, [(3, 4096), (4096,), (4096,)]),
    "rms_norm": (ops.rms_norm, rms_norm, [(5, 7, 128), (128,)]),
    "group_norm": (*group_norm(2), [(2, 16, 8, 16), (16,), (16,)]),
    "swiglu": (ops.swiglu, swiglu, [(9, 512)]),
    "rope": (ops.rope, rope, [(2, 8, 9, 64), (9, 32), (9, 32)]),
}


@pytest.mark.parametrize("name", CALLS)
def test_second_derivatives(device, name):
    def penalty_gradient(function, grad, x, *others):
        x = x.detach().requires_grad_()
        (first,) = torch.autograd.grad(function(x, *others).square(), x, grad, create_graph=True)
        return torch.autograd.grad(first.square().sum(), x)[0]

    ours, theirs, shapes = CALLS[name]
    inputs = [torch.randn(shape).to(device) for shape in shapes]
    inputs.insert(0, torch.randn_like(theirs(*inputs)))
    expected = penalty_gradient(theirs, *(each.double() for each in inputs))
    assert_close(penalty_gradient(ours, *inputs), expected, Tolerance(terms=4096))


@pytest.mark.parametrize("name", CALLS)
def test_torch_compile_traces_the_backward_kernels(device, name):
    ours, theirs, shapes = CALLS[name]
    torch.compiler.reset()
    compiled = torch.compile(ours, backend="aot_eager", fullgraph=True)
    inputs = [torch.randn(shape).to(device) for shape in shapes]
    wanted = [0] if name == "rope" else range(len(inputs))
    inputs.append(torch.randn_like(theirs(*inputs)))
    traced, eager = (both_passes(each, wanted)(*inputs) for each in (compiled, ours))
    assert all(map(torch.equal, traced, eager))


@pytest.mark.parametrize("name", ["layer_norm", "group_norm"])
def test_an_empty_batch_has_gradients_of_zero(device, name):
    ours, _, shapes = CALLS[name]
    x, *affine = (torch.randn(shape).to(device) for shape in shapes)
    _, x_grad, *sums = both_passes(ours, range(3))(x[:0], *affine, x[:0])
    assert x_grad.shape == x[:0].shape
    assert [each.tolist() for each in sums] == [[0] * len(affine[0])] * 2


@pytest.mark.gpu
@pytest.mark.parametrize("size", [64, 768, 5001, 20_000])
def test_large_rows(size):
    x = sloped(2**22 // size, size).to("cuda", torch.bfloat16)
    affine = torch.randn(2, size, device="cuda")
    check(ops.layer_norm, layer_norm, x, *affine, terms=size + len(x))


@pytest.mark.gpu
@pytest.mark.parametrize("shape", [(2, 320, 63, 65), (1, 128, 256, 256), (70, 64, 7, 8)])
def test_large_groups(shape, layout):
    x = torch.randn(shape, device="cuda").half().contiguous(memory_format=layout)
    check(*group_norm(32), x, *torch.randn(2, shape[1], device="cuda"), terms=x.numel() // 32)
