"""What people do to a model after speeding it up. Each change draws only from its `rng`."""

import random
from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn.utils import parametrizations, parametrize, prune

from validation.accelerate.blocks import CHANNELS, Block, new_conv, new_norm

Change = Callable[[nn.Module, random.Random], Any]
CHANGES: list[Change] = []


def change(function: Change) -> Change:
    CHANGES.append(function)
    return function


def _some(model: nn.Module, kind: Any, rng: random.Random) -> list[Any]:
    """One of the model's layers of that kind, or none if it has none."""
    layers = [each for each in list(model.modules())[1:] if isinstance(each, kind)]
    return rng.sample(layers, min(1, len(layers)))


def _replace(model: nn.Module, old: nn.Module, new: nn.Module) -> None:
    name = next(name for name, each in model.named_modules() if each is old)
    model.set_submodule(name, new.to(next(model.parameters())))


@change
def switch_mode(model: nn.Module, rng: random.Random) -> None:
    model.train(not model.training)


@change
def switch_one_norms_mode(model: nn.Module, rng: random.Random) -> None:
    for norm in _some(model, nn.InstanceNorm2d, rng):
        norm.train(not norm.training)


@change
def switch_precision(model: nn.Module, rng: random.Random) -> None:
    model.to(torch.half if next(model.parameters()).dtype == torch.float else torch.float)


@change
def switch_layout(model: Any, rng: random.Random) -> None:
    model.to(memory_format=torch.channels_last)


@change
def load_a_checkpoint(model: nn.Module, rng: random.Random) -> None:
    state = {
        name: value if name.endswith("_mask") else (value * 0.8 + 0.05).to(value.dtype)
        for name, value in model.state_dict().items()
    }
    model.load_state_dict(state, assign=rng.random() < 0.5)


@change
def set_a_gain(model: nn.Module, rng: random.Random) -> None:
    for block in model.modules():
        if isinstance(block, Block):
            block.gain = rng.uniform(2, 3)


@change
def flip_the_gates(model: nn.Module, rng: random.Random) -> None:
    for block in model.modules():
        if isinstance(block, Block):
            block.gate.neg_()


@change
def set_eps(model: nn.Module, rng: random.Random) -> None:
    for norm in _some(model, nn.InstanceNorm2d, rng):
        norm.eps = rng.uniform(0.5, 1)


@change
def add_a_hook(model: nn.Module, rng: random.Random) -> None:
    for layer in _some(model, nn.Conv2d | nn.InstanceNorm2d | nn.ReLU | Block, rng):
        layer.register_forward_hook(lambda _, inputs, output: output.flip(3))


@change
def add_a_pre_hook(model: nn.Module, rng: random.Random) -> None:
    for layer in _some(model, nn.Conv2d | nn.InstanceNorm2d | nn.Sequential, rng):
        layer.register_forward_pre_hook(lambda _, inputs: inputs[0].flip(2))


@change
def remove_the_hooks(model: nn.Module, rng: random.Random) -> None:
    for layer in model.modules():
        layer._forward_hooks.clear()


@change
def replace_a_conv(model: nn.Module, rng: random.Random) -> None:
    for conv in _some(model, nn.Conv2d, rng):
        if conv.padding == (1, 1):
            transposed = nn.ConvTranspose2d(CHANNELS, CHANNELS, 3, padding=1)
            _replace(model, conv, rng.choice([new_conv(), transposed]))


@change
def replace_a_norm(model: nn.Module, rng: random.Random) -> None:
    for norm in _some(model, nn.InstanceNorm2d, rng):
        _replace(model, norm, rng.choice([new_norm(rng), nn.BatchNorm2d(CHANNELS), nn.Identity()]))


@change
def append_a_layer(model: Any, rng: random.Random) -> None:
    model.append(new_norm(rng).to(next(model.parameters())))


@change
def patch_a_forward(model: nn.Module, rng: random.Random) -> None:
    for norm in _some(model, nn.InstanceNorm2d, rng):
        norm.forward = torch.neg


@change
def reparametrize(model: nn.Module, rng: random.Random) -> None:
    for conv in _some(model, nn.Conv2d, rng):
        if not parametrize.is_parametrized(conv) and not prune.is_pruned(conv):
            if rng.random() < 0.5:
                parametrizations.weight_norm(conv)
            else:
                prune.custom_from_mask(conv, "weight", conv.weight > 0)


@change
def freeze_a_layer(model: nn.Module, rng: random.Random) -> None:
    for conv in _some(model, nn.Conv2d, rng):
        conv.requires_grad_(False)
