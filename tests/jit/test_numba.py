import pytest
import torch
from numba import cuda, float32

import warpwise as ww
from warpwise.course import loading


@cuda.jit(device=True)
def read(x, row, column):
    return x[row, column]


@ww.wrap
@cuda.jit
def scale(x, y, factor):
    column, row = cuda.grid(2)
    if row < y.shape[0] and column < y.shape[1]:
        y[row, column] = read(x, row, column) * float32(factor)


@pytest.mark.parametrize("view", [lambda x: x, lambda x: x.T, lambda x: x[1:, ::2]])
def test_strides_are_followed(device, view):
    x = view(torch.randn(9, 7, device=device, requires_grad=True))
    y = torch.zeros(x.shape, device=device)
    scale[(2, 2), (8, 8)](x, y, 2.0)
    assert torch.equal(y, 2 * x)


def test_a_fault_in_a_device_function_has_its_line_and_the_arguments_name():
    (fault,) = scale[1, (4, 4)].trace(torch.ones(3, 4), torch.ones(4, 4), 1).faults
    assert (fault.kind, fault.array.name) == ("out-of-bounds", "x")
    assert "return x[row, column]" in str(fault)


def test_a_failed_assert_is_a_fault():
    # From text, because pytest rewrites the asserts of this file.
    text = "from numba import cuda\n@cuda.jit\ndef positive(x):\n    assert x[0] > 0, 'not so'\n"
    positive = loading.load(text, "positive.py").positive
    assert not positive[1, 1].trace(torch.ones(1)).faults
    (fault,) = positive[1, 1].trace(torch.zeros(1)).faults
    assert fault.kind == "assert"
    assert "assert x[0] > 0" in str(fault)


def test_a_typing_error_shows_the_line(device):
    @cuda.jit
    def broken(x):
        x[0] = x[0, 0]

    with pytest.raises(ww.CompileError, match=r"x\[0\] = x\[0, 0\]"):
        ww.wrap(broken)[1, 1](torch.zeros(1, device=device))


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("x = x * x", "cannot make a new array"),
        ("x[0] = x.size(0)", "not x.size(0)"),
        ("x[0] = x.numel()", "no tensor methods"),
        ("x[0] = torch.exp(x[0])", "cannot call PyTorch"),
        ("x[0] = missing", "'missing' is not defined"),
    ],
)
def test_a_pytorch_users_slip_gets_its_line_and_advice(line, advice):
    text = f"import torch\nfrom numba import cuda\n@cuda.jit\ndef f(x):\n    {line}\n"
    with pytest.raises(ww.CompileError) as caught:
        loading.load(text, "slip.py").f[1, 1](torch.ones(1))
    assert str(caught.value).startswith(f"slip.py(5): {line}")
    assert advice in str(caught.value)


def test_wrong_arguments_are_named(device):
    x = torch.ones(2, 2, device=device)
    with pytest.raises(TypeError, match=r"scale\(x, y, factor\) takes 3 arguments, not 2"):
        scale[1, 1](x, x)
    with pytest.raises(TypeError, match="'y' needs a tensor or a number, not a list"):
        scale[1, 1](x, [1], 1)


def test_only_kernels_can_be_wrapped():
    with pytest.raises(TypeError, match=r"@cuda\.jit"):
        ww.wrap(read)


@pytest.mark.gpu
def test_a_launch_is_captured_in_a_cuda_graph():
    x, y = torch.ones(2, 1, 1, device="cuda")
    scale[1, 1](x, y, 3.0)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        scale[1, 1](x, y, 3.0)
    x.fill_(5)
    graph.replay()
    assert y.item() == 15
