import copy
import pickle

import pytest
import torch
import torch.nn.functional as F
from torch import nn

import warpwise as ww
from warpwise.measure.tolerance import Tolerance, assert_close
from warpwise.nn import StyleNetwork, accelerate

pytestmark = pytest.mark.usefixtures("kernels_only")
TOLERANCE = Tolerance(terms=72, condition=16)


def conv_and_norm():
    return nn.Sequential(nn.Conv2d(8, 8, 3, padding=1), nn.InstanceNorm2d(8, affine=True))


def image(device="cpu"):
    return torch.randn(1, 8, 6, 7, device=device)


class Model(nn.Module):
    """Two pairs of layers, and whatever forward a test gives its subclass."""

    def __init__(self):
        super().__init__()
        self.conv, self.norm = conv_and_norm()
        self.blocks = nn.Sequential(*conv_and_norm(), nn.ReLU())
        self.register_buffer("mean", torch.full((1, 8, 1, 1), 0.5))


class Functional(Model):
    def forward(self, x):
        x = F.interpolate(x - self.mean, scale_factor=2)
        return F.relu(self.norm(self.conv(x)))


class KeepsTheConvolution(Model):
    def forward(self, x):
        raw = self.conv(x)
        return self.norm(raw) + raw


class ChangesItsInputBetween(Model):
    def forward(self, x):
        x = x.clone()
        raw = self.conv(x)
        x.zero_()
        return self.norm(raw) + x


class Branches(Model):
    def forward(self, x):
        return self.blocks(x) if x.shape[0] == 1 else x


class TapsItsLayers(Model):
    def forward(self, x, taps=None):
        for layer in self.blocks:
            x = layer(x)
        return self.blocks(x)


class Counts(Model):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return self.blocks(x) * self.calls


class DiffersInTraining(Model):
    def forward(self, x):
        return self.blocks(x) * (2 if self.training else 1)


KEPT = "The model: its forward cannot be traced, and is kept."
BLOCKS = "FusedConvInstanceNormReLU replaces blocks.0, blocks.1, blocks.2"


@pytest.mark.parametrize(
    ("kind", "report"),
    [
        (Functional, ["FusedConvInstanceNormReLU replaces conv, norm"]),
        (KeepsTheConvolution, ["FusedInstanceNorm2d replaces norm"]),
        (ChangesItsInputBetween, ["FusedInstanceNorm2d replaces norm"]),
        (Branches, [KEPT, BLOCKS]),
        (TapsItsLayers, [KEPT, BLOCKS]),
        (Counts, [KEPT, BLOCKS]),
        (DiffersInTraining, [KEPT, BLOCKS]),
    ],
)
def test_says_what_it_replaced_and_computes_the_same(kind, report, device, capsys):
    model = kind()
    exact = copy.deepcopy(model).double().to(device)
    faster = accelerate(model).to(device)
    assert capsys.readouterr().out.splitlines() == report
    x = image(device)
    for training in (True, False):
        assert_close(faster.train(training)(x), exact.train(training)(x.double()), TOLERANCE)


def test_only_the_copy_runs_the_kernels():
    model = Functional()
    faster = accelerate(model, verbose=False)
    with torch.profiler.profile() as profile:
        faster(image())
    assert "aten::conv2d" not in {event.name for event in profile.events()}
    with torch.profiler.profile() as profile:
        model(image())
    assert "aten::conv2d" in {event.name for event in profile.events()}


@pytest.mark.parametrize("assign", [False, True])
def test_checkpoints_still_load(assign):
    def padded():
        return nn.Sequential(nn.ReflectionPad2d(1), nn.Conv2d(8, 8, 3), nn.InstanceNorm2d(8))

    faster, other, x = accelerate(padded(), verbose=False), padded(), image()
    faster.load_state_dict(other.state_dict(), assign=assign)
    assert_close(faster(x), copy.deepcopy(other).double()(x.double()), TOLERANCE)


def test_the_model_is_trained_through_its_copy():
    model, x = Functional(), image()
    exact = copy.deepcopy(model).double()
    accelerate(model, verbose=False)(x).square().sum().backward()
    exact(x.double()).square().sum().backward()
    assert_close(model.conv.weight.grad, exact.conv.weight.grad, TOLERANCE)


def test_copies_are_independent():
    faster, x = accelerate(Functional(), verbose=False), image()
    expected = faster(x).detach().double()
    copies = copy.deepcopy(faster), pickle.loads(pickle.dumps(faster))
    nn.init.zeros_(faster.conv.weight)
    for each in copies:
        assert_close(each(x), expected, TOLERANCE)


def test_hooks_still_fire():
    model, seen = nn.Sequential(conv_and_norm(), conv_and_norm()), []
    model[0].register_forward_hook(lambda *_: seen.append("block"))
    model[1][0].register_forward_hook(lambda *_: seen.append("conv"))
    accelerate(model, verbose=False)(image())
    assert seen == ["block", "conv"]


def test_says_when_there_is_nothing_to_do(capsys):
    accelerate(nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8)))
    assert capsys.readouterr().out.startswith("Nothing to replace")
    with pytest.raises(TypeError, match=r"must be an nn\.Module, not function"):
        accelerate(image)


def test_the_whole_style_network(device, capsys):
    model = StyleNetwork().to(device).half()
    x = 255 * torch.rand(1, 3, 16, 20, device=device).half()
    exact = copy.deepcopy(model).double()(x.double())
    faster = accelerate(model)
    replacements = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    fused = ["FusedConvInstanceNormReLU"]
    assert replacements == fused * 3 + ["ResidualBlock"] * 5 + fused * 2 + ["NarrowConv2d"]
    with torch.no_grad():
        ours, pytorchs = ((each(x) - exact).square().mean().sqrt() for each in (faster, model))
    assert ours <= 1.5 * pytorchs


def test_the_style_network_loads_checkpoints_with_running_statistics(tmp_path):
    state = StyleNetwork().state_dict()
    assert {"conv1.conv2d.weight", "res5.in2.bias", "deconv3.conv2d.bias"} < set(state)
    torch.save(state | {"in1.running_mean": torch.zeros(32)}, tmp_path / "old.pth")
    loaded = StyleNetwork.pretrained(tmp_path / "old.pth")
    assert torch.equal(loaded.conv2.conv2d.weight, state["conv2.conv2d.weight"])


def test_the_shipped_style_repaints_a_photograph_and_keeps_its_subject():
    photo = 255 * ww.photo(96).cpu().permute(2, 0, 1)[None, :, :, :144]
    with torch.no_grad():
        painting = StyleNetwork.pretrained()(photo)
    light = torch.stack([F.avg_pool2d(each.mean(dim=1), 8).flatten() for each in (photo, painting)])
    assert light.corrcoef()[0, 1] > 0.5
    assert (painting - photo).abs().mean() > 20
