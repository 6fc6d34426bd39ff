"""Activations of the user's own."""

import copy

import pytest
import torch

import warpwise as ww
from warpwise.fusion import FusionError
from warpwise.measure.tolerance import assert_close


@ww.activation("""
    const T wave = sin(alpha * x);
    return x + wave * wave / alpha;
""")
def snake(x, alpha=1.0):
    return x + torch.sin(alpha * x) ** 2 / alpha


def layer(x, alpha):
    return snake(snake(x + 1, alpha=alpha), 0.5) * snake(x)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.float64])
def test_it_fuses_with_tensors_numbers_and_defaults(device, dtype):
    x = torch.randn(3, 37, device=device, dtype=dtype)
    alpha = torch.rand(3, 1, device=device, dtype=dtype) + 0.5
    got = ww.fuse(layer)(x, alpha)
    assert got.dtype == dtype
    assert_close(got, layer(x.double(), alpha.double()))


def test_it_is_one_node_and_one_definition_in_one_kernel():
    x, alpha = torch.randn(2, 8)
    fused = ww.fuse(layer)
    assert [node.op for node in fused.graph(x, alpha).nodes].count("own_snake") == 3
    assert fused.source(x, alpha).count("const T wave") == 1
    assert ww.trace(fused, x, alpha, faults=False).counts.launches == 1


def test_gradients_reach_a_captured_parameter(device):
    x = torch.randn(3, 37, device=device, requires_grad=True)
    alpha = torch.full((3, 1), 0.7, device=device, requires_grad=True)
    got = torch.autograd.grad(ww.fuse(lambda x: snake(x, alpha))(x).sum(), (x, alpha))
    torch.testing.assert_close(got, torch.autograd.grad(snake(x, alpha).sum(), (x, alpha)))


def test_the_kernel_runs_the_cuda_and_a_new_definition_replaces_the_old(device):
    x = torch.ones(4, device=device)
    fused = ww.fuse(lambda x: relu(x))
    for factor in (2, 3):

        @ww.activation(f"return {factor} * x;")
        def relu(x):  # a built-in's name, and on purpose not what the CUDA computes
            return x

        assert fused(x).tolist() == [factor] * 4
    assert relu(x) is x


def test_a_call_is_remembered(monkeypatch):
    fused, (x, alpha) = ww.fuse(layer), torch.rand(2, 8) + 1
    first = fused(x, alpha)
    monkeypatch.delattr("warpwise.fusion.fused.trace")
    assert torch.equal(fused(x, alpha), first)


def test_torch_compile_is_handed_the_pytorch_function(device):
    fused, (x, alpha) = ww.fuse(layer), torch.rand(2, 8, device=device) + 1
    compiled = torch.compile(lambda x: fused(x, alpha) + 1, fullgraph=True, backend="eager")
    assert torch.equal(compiled(x), layer(x, alpha) + 1)


def test_a_copy_of_a_model_shares_it():
    assert copy.deepcopy({"activation": snake})["activation"] is snake


def test_mistakes_are_named():
    with pytest.raises(TypeError, match="CUDA C\\+\\+ as a string"):
        ww.activation(lambda x: x)
    with pytest.raises(ValueError, match="needs a return"):
        ww.activation("x * x")
    with pytest.raises(TypeError, match="plain parameters"):
        ww.activation("return 1;")(lambda *xs: 1)
    with pytest.raises(ww.CompileError, match='"y" is undefined'):
        ww.fuse(ww.activation("return y;")(lambda x: x))(torch.ones(4))
    with pytest.raises(FusionError, match="on int64"):
        ww.fuse(ww.activation("return x;")(lambda x: x))(torch.arange(4))
