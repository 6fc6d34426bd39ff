import pickle
import warnings

import pytest
import torch
from torch import nn

import warpwise as ww
from warpwise import jit
from warpwise.nn import (
    FallbackWarning,
    FusedConvInstanceNormReLU,
    FusedInstanceNorm2d,
    ResidualBlock,
)


def in_pytorch(module, x):
    if isinstance(module, FusedInstanceNorm2d):
        return nn.functional.instance_norm(x, weight=module.weight, bias=module.bias)
    if isinstance(module, ResidualBlock):
        return x + module.norm2(module.conv2(module.norm1(module.conv1(x)).relu()))
    return module.norm(module.conv(x)).relu()


@pytest.fixture(params=["norm", "conv", "block"])
def module(request):
    return {
        "norm": FusedInstanceNorm2d(4, affine=True),
        "conv": FusedConvInstanceNormReLU(4, 4, 3),
        "block": ResidualBlock(4),
    }[request.param]


@pytest.fixture
def x():
    return torch.randn(2, 4, 6, 6)


@pytest.fixture(autouse=True)
def no_launches(monkeypatch):
    monkeypatch.setattr(jit.Launch, "__call__", lambda *_: pytest.fail("launched a kernel"))


def test_cpu_tensors_warn_once(module, x):
    with pytest.warns(FallbackWarning, match=f"{type(module).__name__}.*ww.emulated") as caught:
        first, second = module(x), module(x)
    assert len(caught) == 1
    assert torch.equal(first, in_pytorch(module, x))
    assert torch.equal(first, second)
    assert torch.equal(pickle.loads(pickle.dumps(module))(x), first)


def test_a_whole_model_shows_one_warning(x):
    model = nn.Sequential(*(ResidualBlock(4) for _ in range(5)))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        model(x)
    assert [each.category for each in caught] == [FallbackWarning]


def test_an_error_filter_works_after_a_warning_too(module, x):
    with pytest.warns(FallbackWarning):
        module(x)
    with warnings.catch_warnings():
        warnings.simplefilter("error", FallbackWarning)
        for _ in range(2):
            with pytest.raises(FallbackWarning):
                module(x)


def test_emulation_ends_with_its_block(module, x):
    with pytest.raises(ZeroDivisionError), ww.emulated():
        raise ZeroDivisionError
    with pytest.warns(FallbackWarning, match="on the CPU"):
        module(x)


@pytest.mark.usefixtures("inference")
def test_float64(module, x, device):
    module, x = module.to(device).double(), x.to(device).double()
    with ww.emulated(), pytest.warns(FallbackWarning, match="float64"):
        assert torch.equal(module(x), in_pytorch(module, x))


def test_meta_tensors(module, x):
    shape = in_pytorch(module, x).shape
    with pytest.warns(FallbackWarning, match="meta"):
        assert module.to("meta")(x.to("meta")).shape == shape


@pytest.mark.usefixtures("inference")
def test_circular_padding(x):
    module = FusedConvInstanceNormReLU(4, 4, 3, padding=1, padding_mode="circular")
    with ww.emulated(), pytest.warns(FallbackWarning, match="padding_mode"):
        assert torch.equal(module(x), in_pytorch(module, x))


@pytest.mark.usefixtures("inference")
def test_hooks_on_a_layer_still_run(x):
    module, seen = FusedConvInstanceNormReLU(4, 4, 3), []
    module.conv.register_forward_hook(lambda *arguments: seen.append(arguments[-1].shape))
    with ww.emulated(), pytest.warns(FallbackWarning, match="hooks"):
        module(x)
    assert seen == [(2, 4, 4, 4)]


@pytest.mark.usefixtures("inference")
def test_training_updates_running_statistics(x):
    norm = nn.InstanceNorm2d(4, track_running_stats=True)
    module = FusedConvInstanceNormReLU.from_layers(nn.Conv2d(4, 4, 3), norm)
    with ww.emulated(), pytest.warns(FallbackWarning, match="running statistics"):
        module(x)
    assert norm.running_mean.abs().min() > 0


@pytest.mark.usefixtures("inference")
@pytest.mark.parametrize(
    ("name", "layer"),
    [
        ("conv", nn.ConvTranspose2d(4, 4, 3)),
        ("conv", nn.Identity()),
        ("norm", nn.BatchNorm2d(4, track_running_stats=False)),
        ("norm", nn.GroupNorm(2, 4)),
    ],
)
def test_a_layer_that_was_replaced_by_another_kind(name, layer, x):
    module = FusedConvInstanceNormReLU(4, 4, 3)
    setattr(module, name, layer)
    with ww.emulated(), pytest.warns(FallbackWarning, match=type(layer).__name__):
        assert torch.equal(module(x), in_pytorch(module, x))


@pytest.mark.usefixtures("inference")
def test_a_layer_whose_forward_was_patched(x):
    module = FusedConvInstanceNormReLU(4, 4, 3)
    module.norm.forward = torch.neg
    with ww.emulated(), pytest.warns(FallbackWarning, match="forward method"):
        assert torch.equal(module(x), (-module.conv(x)).relu())


@pytest.mark.usefixtures("inference")
def test_a_layer_whose_inner_method_was_patched(x):
    module = FusedConvInstanceNormReLU(4, 4, 3)
    module.conv._conv_forward = lambda x, weight, bias: x.square()
    with ww.emulated(), pytest.warns(FallbackWarning, match="_conv_forward method"):
        assert torch.equal(module(x), module.norm(x.square()).relu())


def test_a_tensor_subclass_stays_one(module, x):
    class Tagged(torch.Tensor):
        pass

    with ww.emulated(), pytest.warns(FallbackWarning, match="Tagged"):
        assert type(module(x.as_subclass(Tagged))) is Tagged


@pytest.mark.skipif(not hasattr(torch.jit, "trace"), reason="this PyTorch has no torch.jit.trace")
def test_tracing_sees_pytorchs_operators(x):
    module = FusedConvInstanceNormReLU(4, 4, 3)
    with ww.emulated(), pytest.warns(FallbackWarning, match="trace"):
        traced = torch.jit.trace(module, torch.randn_like(x), check_trace=False)
    torch.testing.assert_close(traced(x), in_pytorch(module, x))


def test_transforms_see_pytorchs_operators(x):
    module = FusedConvInstanceNormReLU(4, 4, 3)
    with ww.emulated(), pytest.warns(FallbackWarning, match="func"):
        grad = torch.func.grad(lambda x: module(x).sum())(x)
    (expected,) = torch.autograd.grad(in_pytorch(module, x.requires_grad_()).sum(), x)
    torch.testing.assert_close(grad, expected)


def test_export_sees_pytorchs_operators(x):
    module = ResidualBlock(4)
    with ww.emulated():
        exported = torch.export.export(module, (torch.randn_like(x),), strict=True)
    torch.testing.assert_close(exported.module()(x), in_pytorch(module, x))


@pytest.mark.usefixtures("kernels_only")
def test_wrong_inputs_are_errors_not_fallbacks():
    with pytest.raises(RuntimeError, match="4 channels, but got 5"):
        FusedConvInstanceNormReLU(4, 4, 3)(torch.randn(1, 5, 6, 6))
    with pytest.raises(TypeError, match=r"x must be a torch\.Tensor, not list"):
        ResidualBlock(4)([1.0])
