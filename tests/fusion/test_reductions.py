"""Reductions, views and gradients: right under every detector, and in the launches promised."""

import math

import pytest
import torch
import torch.nn.functional as F
from validation.fusion import differential

from warpwise import jit
from warpwise.fusion import fuse, schedule, splitting
from warpwise.fusion.compiled import kernel_for
from warpwise.jit import ptx
from warpwise.measure.suites import fusion_models as models
from warpwise.measure.tolerance import Tolerance, assert_close


def launches(stages):
    return len(stages.sources)


def meta(*shape):
    return torch.empty(*shape, device="meta", dtype=torch.bfloat16)


def check(fn, *tensors, gradients=False):
    """Returns the kinds of the forward kernels."""
    tensors = [each.requires_grad_(gradients) for each in tensors]
    assert differential.flaw_in(fn, tensors, faults=tensors[0].is_cpu) is None
    return [nest.space.kind for nest in fuse(fn).stages(*tensors).loop_nests]


def every_reduction(x):
    y = x.softmax(-1) * x.std(-1, keepdim=True) + F.layer_norm(x, x.shape[-1:])
    y = F.rms_norm(y, x.shape[-1:]) - x.log_softmax(-1) / x.norm(dim=-1)[:, None]
    return y, y.amax(-1) - y.amin(-1) + y.var(-1) * y.mean(-1), y.logsumexp(-1, True), y.sum(-1)


def test_a_chain_of_every_reduction_is_one_launch(device):
    assert check(every_reduction, torch.randn(5, 12, device=device)) == ["rows"]
    for width in (2, 4096, 50257, 131072, 2**20):
        assert launches(fuse(every_reduction).stages(meta(512, width))) == 1


def centred(x):
    return x - x.mean(-1, keepdim=True)


@pytest.mark.parametrize(
    ("arch", "shape", "sign"),
    [
        ("sm_75", (3, 1100), "reduce_block"),
        ("sm_75", (1, 16388), "column += LANES"),
        ("sm_75", (3, 2051), "head + lane"),
        ("sm_90", (2, 16388), "reduce_cluster"),
    ],
)
def test_each_way_to_share_a_row(device, arch, shape, sign):
    if device == "cuda" and arch == "sm_90" and torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("needs clusters")
    x = torch.randn(shape, device=device, dtype=torch.float64)
    with jit.as_gpu(arch):
        assert sign in fuse(centred).source(x)
        assert check(centred, x) == ["rows"]


@pytest.mark.parametrize(("width", "sign"), [(40, "LANES = 10"), (52, "v < VECTORS - 1")])
def test_rows_that_are_no_power_of_two(device, monkeypatch, width, sign):
    monkeypatch.setattr(schedule, "FEW_ELEMENTS", 0)
    monkeypatch.setattr(schedule, "LANE_ELEMENTS", 4 if width == 40 else 8)
    x = torch.randn(14, width, device=device)
    assert sign in fuse(centred).source(x)
    assert check(centred, x) == ["rows"]


def test_a_kernel_may_start_early():
    with jit.as_gpu("sm_90"):
        source = fuse(models.residual_rms_norm).source(meta(8, 1024), meta(8, 1024), meta(1024))
        built = kernel_for(source)._compiled("sm_90")
    assert ptx.may_start_early(built.build.ptx, built.entry)


def test_other_dimensions(device):
    x = torch.randn(3, 40, 35, device=device)
    assert check(lambda x: x.softmax(1), x) == ["interleaved"]


def test_a_few_huge_rows_are_split():
    with jit.as_gpu("sm_75"):
        assert check(lambda x: x.amax(-1), -1 - torch.rand(2, 50001)) == ["rows", "rows"]


def test_a_weights_gradient_shares_the_inputs_kernel(device, monkeypatch):
    monkeypatch.setattr(splitting, "LARGE", 1)
    tensors = [torch.randn(shape, device=device) for shape in ((2, 65, 36), (2, 36), (2, 36))]
    check(models.adaptive_layer_norm, *tensors, gradients=True)
    first, _ = fuse(models.adaptive_layer_norm).backward_stages(*tensors).loop_nests
    assert [bool(store.column_sums) for store in first.stores] == [False, True, True]


def test_a_transposed_input_is_loaded_in_whole_sectors():
    x, y = torch.randn(72, 80), torch.randn(80, 72)
    assert check(models.token_mixing, x, y) == ["tiles"]
    counts = jit.trace(fuse(models.token_mixing), x, y, faults=False).counts
    assert counts.load_sectors == 2 * x.nbytes // 32


@pytest.mark.parametrize("name", models.MODELS)
def test_launches_of_real_functions(name, monkeypatch):
    monkeypatch.setattr(models, "random_input", lambda *shape, dtype: meta(*shape))
    model = models.MODELS[name]
    fused = fuse(model.function)
    for width in (model.widths[0], model.widths[-1]):
        tensors = models.forward(torch.bfloat16, name, 4096, width).inputs
        # A mean over the rows is a second reduction, over another dimension.
        assert launches(fused.stages(*tensors)) == 1 + (name == "cross_entropy")
        assert launches(fused.backward_stages(*tensors)) <= 3


def norm(x):
    return F.layer_norm(x, x.shape[-1:])


@pytest.mark.parametrize(
    ("fn", "weights"),
    [
        (lambda x, a, b, c: norm(x * a + b) * c, [(768,), (512, 768), (8, 1, 768)]),
        (lambda x, a, b, c: (x * a + b + c).softmax(-1), [(), (512, 768), (8, 1, 1)]),
        (lambda x, a, b: norm(x) * (a + b), [(8, 1, 768), (768,)]),
        (lambda x, a: (norm(x) * a)[:, 0], [(768,)]),
        (lambda x, a: (norm(x) * a)[:, :, None].expand(-1, -1, 4, -1), [(512, 768)]),
        (lambda x, a: norm(torch.cat([norm(x)[..., 8:].softmax(-1), a], -1)), [(8, 512, 24)]),
    ],
)
def test_launches_with_weights_and_views(fn, weights):
    with jit.as_gpu("sm_90"):
        assert differential.excess_launches(fn, [meta(8, 512, 768), *map(meta, weights)]) is None


def test_a_reduction_shorter_than_the_row(device):
    x = -1 - torch.rand(5, 12, device=device)
    assert check(lambda x: (x - x[:, 3:].amax(-1, keepdim=True))[1:].sum(-1), x) == ["rows"]


def test_views_and_reductions_of_integers(device):
    def fn(x, y):
        joined = torch.cat([x[:, 3:], y.T[:, :3]], dim=1)
        return joined + x, joined.argmax(1), (x > y.T).sum(1), (x > 0).any(1), x.amin(1)

    x, y = (torch.randint(-9, 9, shape, device=device) for shape in ((16, 18), (18, 16)))
    torch.testing.assert_close(fuse(fn)(x, y), fn(x, y))


def test_rope_asks_for_its_input_twice_and_not_three_times(device):
    tensors = [torch.randn(shape, device=device) for shape in ((2, 3, 16), (3, 16), (3, 16))]
    assert check(models.rope, *tensors) == ["flat"]
    steps = fuse(models.rope).stages(*tensors).loop_nests[0].steps
    assert [step.value.buffer for step in steps if step.op == "load"].count("x") == 2


def test_a_butterfly_does_not_grow_exponentially():
    def hadamard(x):
        for level in range(12):
            a, b = x.view(-1, 2, 2**level).unbind(1)
            x = torch.stack([a + b, a - b], dim=1)
        return x

    assert max(len(nest.steps) for nest in fuse(hadamard).stages(meta(4096)).loop_nests) < 500


def test_variance_and_softmax_are_stable_and_masked_rows_are_pytorchs(device):
    x = torch.randn(5, 16, device=device)
    x[0], x[1], x[2] = 1000 + 0.001 * torch.arange(16), -20000 + x[1], 1e30
    x[3], x[4, 1:] = -math.inf, -math.inf

    def fn(x):
        return F.layer_norm(x, (16,)), (x * 3).softmax(-1), x.log_softmax(-1), x.logsumexp(-1)

    (normal, *got), (_, *expected) = fuse(fn)(x), fn(x)
    assert abs(normal[0, 0] + 1.3415) < 0.01
    torch.testing.assert_close(got, expected, equal_nan=True)


def test_16_bit_sums_are_kept_in_float32(device):
    x = (10 + torch.rand(1, 8192, device=device)).half()
    assert_close(fuse(torch.mean)(x), x.double().mean(), Tolerance(8192))


def test_ties_in_half_precision_share_the_gradient(device):
    # These products differ in float32, and are equal once they are rounded to 16 bits.
    x = torch.tensor([[1.0, 3, 0.5, 7, 0, 0, 0, 0]], device=device).half().requires_grad_()
    w = torch.tensor([1, 1 / 3, 1, 1 / 7, 1, 1, 1, 1], device=device).half()

    def fn(x):
        return (x * w).amax(-1) + torch.maximum(x * w, torch.ones_like(x)).sum(-1)

    ours, eager = (torch.autograd.grad(each(x), x)[0] for each in (fuse(fn), fn))
    assert (x * w == 1).sum() > 1
    torch.testing.assert_close(ours, eager)


def test_second_derivatives(device):
    def fn(x):
        return x.softmax(-1)[:, 1:] * x.var(-1, keepdim=True)

    x = torch.randn(2, 3, device=device, dtype=torch.float64, requires_grad=True)

    def second(function):
        (first,) = torch.autograd.grad(function(x).square().sum(), x, create_graph=True)
        return torch.autograd.grad(first.square().sum(), x)

    torch.testing.assert_close(second(fuse(fn)), second(fn))


def test_cross_entropy_ignores_and_marks_labels(device):
    logits, target = torch.randn(4, 8, device=device), torch.tensor([7, -100, 0, 3], device=device)
    fused = fuse(lambda logits, target: F.cross_entropy(logits, target, reduction="none"))
    torch.testing.assert_close(
        fused(logits, target), F.cross_entropy(logits, target, reduction="none")
    )
    target[2:] = torch.tensor([8, 2**32 + 1])
    assert fused(logits, target).isnan().tolist() == [False, False, True, True]


def test_scatter_takes_as_much_of_its_source_as_the_index_covers(device):
    def fn(x, index, new):
        zeros = torch.zeros_like(x, memory_format=torch.contiguous_format)
        return x.scatter_add(1, index, new), zeros.scatter(1, index, new), x.scatter(1, index, 2)

    (x, new), index = torch.randn(2, 3, 4, device=device), torch.tensor([[3], [0], [2]]).to(device)
    torch.testing.assert_close(fuse(fn)(x, index, new), fn(x, index, new))


@pytest.mark.parametrize("loss", [F.mse_loss, F.cross_entropy, lambda x, y: (x - y).abs().mean()])
def test_the_gradient_of_a_loss_over_nothing(device, loss):
    x = torch.empty(0, 4, device=device, requires_grad=True)
    result = fuse(loss)(x, torch.empty_like(x))
    assert result.isnan()
    assert torch.autograd.grad(result, x)[0].shape == (0, 4)


def test_outputs_lie_as_pytorchs_do():
    def fn(x):
        y = x.permute(0, 2, 3, 1) * 2
        last = x.to(torch.float32, memory_format=torch.channels_last)
        return y, y.contiguous(), x.flatten(2) + 1, x.transpose(0, 1).contiguous(), last

    for x in (meta(2, 3, 4, 5), meta(2, 4, 5, 3).permute(0, 3, 1, 2)):
        program = fuse(fn)._prepare((x,), {}, [x], None)[0].program
        real = torch.empty_strided(x.shape, x.stride())
        assert [y.stride() for y in program.inference.outputs] == [y.stride() for y in fn(real)]


def test_each_stage_prints():
    stages = fuse(lambda x: x[:, 2:] / x[:, 2:].sum(1, keepdim=True)).stages(meta(4, 10))
    assert repr(stages.loop_nests[0]) == (
        "for row in range(4):\n"
        "    for column in range(8):\n"
        "        x_i = load(x[row * 10 + column + 2])\n"
        "        t2 = sum(t2, x_i)\n"
        "    for column in range(8):\n"
        "        x_i = load(x[row * 10 + column + 2])\n"
        "        t3 = div(x_i, t2)\n"
        "        out0[row * 8 + column] = t3"
    )
    assert "t2 = sum(t0, (1,))" in repr(stages.graph)
    assert repr(stages.groups[0]).startswith("# rows, 4 x 8\n")
    assert all(str(each) in repr(stages) for each in (stages.loop_nests[0], stages.source))


@pytest.mark.parametrize("seed", [0, 1, 2, 3, 31])
def test_random_programs(device, seed):
    """Seed 31 has kernels that share a launch. `python -m validation.fusion` runs many more."""
    assert differential.check(seed, device).verdict == "equal"


def test_launches_of_random_chains_at_real_sizes():
    findings = map(differential.check_launches, range(5))
    assert [each for each in findings if each.verdict != "equal"] == []
