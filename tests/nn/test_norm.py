import copy

import pytest
import torch
from torch import nn

import warpwise as ww
from warpwise.measure.tolerance import Tolerance, assert_close
from warpwise.nn import FusedInstanceNorm2d

pytestmark = pytest.mark.usefixtures("kernels_only")
TOLERANCE = Tolerance(terms=70, condition=2)


def pair(device, *arguments, **keywords):
    """PyTorch's layer in float64, and ours loaded from its state dict."""
    theirs = nn.InstanceNorm2d(*arguments, **keywords).to(device)
    for value in theirs.state_dict().values():
        if value.is_floating_point():
            value.uniform_(0.5, 1.5)
    ours = FusedInstanceNorm2d(*arguments, **keywords, device=device)
    ours.load_state_dict(theirs.state_dict())
    return theirs.double(), ours


@pytest.mark.parametrize("affine", [False, True])
@pytest.mark.parametrize("tracking", [False, True])
@pytest.mark.parametrize("training", [False, True])
def test_values_state_and_gradients(device, affine, tracking, training):
    theirs, ours = (each.train(training) for each in pair(device, 3, 1e-2, 0.3, affine, tracking))
    x = (torch.randn(2, 3, 5, 7, device=device) + 1).requires_grad_()
    exact = x.detach().double().requires_grad_()
    y, expected = ours(x), theirs(exact)
    assert_close(y, expected, TOLERANCE)

    assert list(ours.state_dict()) == list(theirs.state_dict())
    for name, value in theirs.state_dict().items():
        assert_close(ours.state_dict()[name], value, TOLERANCE)

    grad = torch.randn_like(y)
    y.backward(grad)
    expected.backward(grad.double())
    for got, wanted in zip([x, *ours.parameters()], [exact, *theirs.parameters()], strict=True):
        assert_close(got.grad, wanted.grad, TOLERANCE)


def test_no_momentum_leaves_the_statistics_alone(device):
    theirs, ours = pair(device, 3, momentum=None, track_running_stats=True)
    x = torch.randn(2, 3, 5, 7, device=device)
    ours(x), theirs(x.double())
    assert_close(ours.running_var, theirs.running_var)


@pytest.mark.parametrize("tracking", [False, True])
@pytest.mark.parametrize("module_dtype", [torch.float32, torch.float16], ids=str)
def test_half_precision_and_channels_last(device, tracking, module_dtype):
    _, ours = pair(device, 8, affine=True, track_running_stats=tracking)
    ours = ours.to(module_dtype).eval()
    theirs = nn.InstanceNorm2d(8, affine=True, track_running_stats=tracking).to(device).double()
    theirs.load_state_dict(ours.state_dict())
    x = torch.randn(2, 8, 5, 7, device=device).half().to(memory_format=torch.channels_last)
    y = ours(x)
    assert y.dtype == torch.float16
    assert y.is_contiguous(memory_format=torch.channels_last)
    assert_close(y, theirs.eval()(x.double()), TOLERANCE)


def test_one_image_without_a_batch(device):
    theirs, ours = pair(device, 3, affine=True)
    x = torch.randn(3, 5, 7, device=device)
    assert_close(ours(x), theirs(x.double()), TOLERANCE)


def test_an_empty_batch_leaves_the_statistics_alone(device):
    _, ours = pair(device, 3, track_running_stats=True)
    before = copy.deepcopy(ours)
    assert ours(torch.empty(0, 3, 5, 7, device=device)).shape == (0, 3, 5, 7)
    assert torch.equal(ours.running_mean, before.running_mean)


@pytest.mark.parametrize("training", [False, True])
def test_it_launches_our_kernels(training):
    ours = FusedInstanceNorm2d(3, track_running_stats=not training).train(training)
    x = torch.randn(2, 3, 4, 4)
    assert ww.trace(ours, x, faults=False).counts.store_sectors >= x.nbytes // 32


def test_from_layer_shares_everything():
    theirs = nn.InstanceNorm2d(3, 1e-3, 0.2, True, True).eval()
    ours = FusedInstanceNorm2d.from_layer(theirs)
    assert isinstance(ours, nn.InstanceNorm2d)
    assert (ours.extra_repr(), ours.training) == (theirs.extra_repr(), False)
    for name, value in theirs.state_dict(keep_vars=True).items():
        assert getattr(ours, name) is value
    with pytest.raises(TypeError, match=r"norm must be an nn\.InstanceNorm2d"):
        FusedInstanceNorm2d.from_layer(nn.BatchNorm2d(3))


@pytest.mark.parametrize(
    ("shape", "message"),
    [((3, 4), "3D or 4D"), ((2, 4, 5, 5), "num_features"), ((2, 3, 1, 1), "more than 1 spatial")],
)
def test_wrong_inputs_get_pytorchs_errors(device, shape, message):
    with pytest.raises(ValueError, match=message):
        FusedInstanceNorm2d(3, affine=True, device=device)(torch.randn(shape, device=device))
