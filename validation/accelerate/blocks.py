"""Blocks for generated models. Each has Python in its forward that one trace would get wrong."""

import random
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

CHANNELS = 8


def new_norm(rng: random.Random) -> nn.InstanceNorm2d:
    norm = nn.InstanceNorm2d(
        CHANNELS, affine=rng.random() < 0.7, track_running_stats=rng.random() < 0.3
    )
    for value in norm.state_dict().values():  # new norms are all alike, which would hide a mix-up
        if value.is_floating_point():
            value.uniform_(0.5, 1.5)
    return norm


def new_conv() -> nn.Conv2d:
    return nn.Conv2d(CHANNELS, CHANNELS, 3, padding=1)


class Block(nn.Module):
    """Keeps the shape of its input. `gain` and `gate` are there to be changed later."""

    gate: Tensor

    def __init__(self, rng: random.Random) -> None:
        super().__init__()
        self.conv, self.norm = new_conv(), new_norm(rng)
        self.gain = 1.0
        self.register_buffer("gate", torch.ones(()))

    def body(self, x: Tensor) -> Tensor:
        return self.norm(self.conv(x))


class Residual(Block):
    def forward(self, x: Tensor) -> Tensor:
        out = self.body(x)
        out += x
        return F.relu(out, inplace=True) * self.gain


class Frozen(Block):
    def forward(self, x: Tensor) -> Tensor:
        with torch.no_grad():
            h = self.body(x).relu()
        return x + h


class FullPrecision(Block):
    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            return self.body(x.to(self.conv.weight.dtype)).relu()


class Aliases(Block):
    def forward(self, x: Tensor) -> Tensor:
        h = self.body(x)
        skip = h
        h += x
        return h + skip


class AddsIntoItsInput(Block):
    def forward(self, x: Tensor) -> Tensor:
        total = x.clone()
        view = total[:]
        total += self.body(x)
        return view


class ChangesItsInputBetween(Block):
    def forward(self, x: Tensor) -> Tensor:
        other = x.clone()
        raw = self.conv(other)
        if not torch.is_grad_enabled():
            other.zero_()
        return self.norm(raw) + other


class BranchesOnABuffer(Block):
    def forward(self, x: Tensor) -> Tensor:
        return self.body(x).relu() if self.gate > 0 else x - self.body(x)


class StochasticDepth(Block):
    def forward(self, x: Tensor) -> Tensor:
        if self.training and random.random() < 0.5:
            return x
        return x + self.body(x) if torch.rand(()) < 0.7 else x


class DrawsFromNumPy(Block):
    def __init__(self, rng: random.Random) -> None:
        super().__init__(rng)
        self.offsets = np.ones(2)

    def forward(self, x: Tensor) -> Tensor:
        y = self.body(x) * float(np.random.uniform(0.5, 1.5)) + random.uniform(-1, 1)
        self.offsets *= -1
        return y + float(np.median(self.offsets))


class Counts(Block):
    calls = 0

    def forward(self, x: Tensor) -> Tensor:
        self.calls += 1
        self.gate += 1
        return self.body(x) + self.calls % 2


class Drops(Block):
    def forward(self, x: Tensor) -> Tensor:
        return F.dropout(self.body(x).relu(), 0.3, self.training)


class Checkpoints(Drops):
    def forward(self, x: Tensor) -> Tensor:
        return checkpoint(super().forward, x, use_reentrant=False)


class Enlarges(Block):
    def forward(self, x: Tensor, scale: int = 2) -> Tensor:
        h = self.body(F.interpolate(x, scale_factor=scale)).relu()
        return F.avg_pool2d(h, scale)


class KeepsFeatures(Block):
    """Reads what a hook of its own put aside, through a plain list of its layers."""

    def __init__(self, rng: random.Random) -> None:
        super().__init__(rng)
        self.features: list[Tensor] = []
        self.conv.register_forward_hook(self.keep)

    def keep(self, module: nn.Module, inputs: Any, output: Tensor) -> None:
        self.features.append(output)

    def forward(self, x: Tensor) -> Tensor:
        self.features.clear()
        y = self.body(x)
        return y + sum(self.features)


def stack(rng: random.Random) -> nn.Module:
    pad = rng.choice([nn.ReflectionPad2d, nn.ZeroPad2d, nn.ReplicationPad2d])(1)
    activation = rng.choice([nn.ReLU(), nn.ReLU(inplace=True), nn.LeakyReLU(0.2)])
    return nn.Sequential(pad, nn.Conv2d(CHANNELS, CHANNELS, 3), new_norm(rng), activation)


BLOCKS: list[Any] = [*Block.__subclasses__(), Checkpoints, stack, new_norm]
