"""A few of the generated models of `python -m validation.accelerate`, which runs many."""

import pytest
from torch import nn
from validation.accelerate import blocks, changes
from validation.accelerate.compare import compare, story

pytestmark = pytest.mark.usefixtures("kernels_only")


def tracking_norm(rng):
    return nn.InstanceNorm2d(blocks.CHANNELS, track_running_stats=True)


# Between them these use every block and every change, where it would do harm.
STORIES = {
    "statistics": (
        [tracking_norm, blocks.Counts],
        [
            changes.switch_mode,
            changes.switch_precision,
            changes.load_a_checkpoint,
            changes.switch_one_norms_mode,
        ],
    ),
    "attributes": (
        [blocks.Residual, blocks.BranchesOnABuffer],
        [changes.set_a_gain, changes.flip_the_gates, changes.set_eps],
    ),
    "hooks": (
        [blocks.stack, blocks.KeepsFeatures],
        [changes.add_a_hook, changes.add_a_pre_hook, changes.remove_the_hooks],
    ),
    "layers": (
        [blocks.Aliases],
        [
            changes.patch_a_forward,
            changes.replace_a_norm,
            changes.reparametrize,
            changes.replace_a_conv,
            changes.append_a_layer,
        ],
    ),
    "modes": ([blocks.Frozen, blocks.FullPrecision], [changes.freeze_a_layer]),
    "in place": ([blocks.AddsIntoItsInput, blocks.ChangesItsInputBetween, blocks.Enlarges], []),
    "chance": (
        [blocks.StochasticDepth, blocks.DrawsFromNumPy, blocks.Drops, blocks.Checkpoints],
        [changes.switch_layout, changes.switch_mode],
    ),
}


@pytest.mark.parametrize("name", STORIES)
def test_chosen_models(name, device):
    compare(*STORIES[name], seed=0, device=device, autocast=name == "modes")


@pytest.mark.parametrize("seed", [1, 2])
def test_random_models(seed, device):
    compare(*story(seed), seed=seed, device=device)
