from types import ModuleType

import torch
from torch import Tensor

from warpwise.course.spec import PythonSpec, Tolerance, WrongAnswer
from warpwise.fusion import fuse
from warpwise.fusion.activations import Activation
from warpwise.measure.tolerance import first_index, mismatches


def exact(x: Tensor, alpha: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The value, and its derivatives by x and by alpha."""
    x, alpha = x.double(), alpha.double()
    wave, slope = torch.sin(alpha * x), torch.sin(2 * alpha * x)
    by_alpha = torch.where(alpha == 0, x**2, x * slope / alpha - (wave / alpha) ** 2)
    return torch.where(alpha == 0, x, x + wave**2 / alpha), 1 + slope, by_alpha


def compare(what: str, got: Tensor | None, expected: Tensor, x: Tensor, alpha: Tensor) -> None:
    if got is None:
        raise WrongAnswer(f"There is no {what}: the PyTorch half must use both arguments.")
    # alpha * x is rounded before its sine is taken, and reaches 4.
    wrong = mismatches(got, expected, Tolerance(condition=4))
    if wrong.any():
        at = first_index(wrong)
        raise WrongAnswer(
            f"At x = {x[at]:.4g} and alpha = {alpha[at]:.4g}, the {what} is {got[at]:.6g}, "
            f"and should be {expected[at]:.6g}."
        )


def check(answer: ModuleType) -> None:
    if not isinstance(answer.snake, Activation):
        raise WrongAnswer("snake must keep its @ww.activation decorator.")
    fused = fuse(answer.snake)
    for alphas in (
        [1.0, 2.0, -0.5],
        [0.0, 0.001, -0.001],
        [1e-5, -9e-5, 0.009],
        [40.0, -9.0, 0.09],
    ):
        x = (4 * torch.rand(3, 20) - 2) / max(alphas[0] / 2, 1)
        alpha = torch.tensor(alphas)[:, None].repeat(1, 20)
        value, by_x, by_alpha = exact(x, alpha)
        compare("CUDA half's value", fused(x, alpha), value, x, alpha)
        compare("PyTorch half's value", answer.snake(x, alpha), value, x, alpha)
        leaves = x.clone().requires_grad_(), alpha.clone().requires_grad_()
        fused(*leaves).sum().backward()
        compare("gradient of x", leaves[0].grad, by_x, x, alpha)
        compare("gradient of alpha", leaves[1].grad, by_alpha, x, alpha)


spec = PythonSpec(
    title="Teach the fuser an activation",
    check=check,
    hints=[
        "Write the plain formula in both halves first, and read what the checker says about "
        "alpha = 0. Near 0, sin(u) is nearly u: what does the formula tend to?",
        "In CUDA, `condition ? a : b` settles it. In PyTorch, torch.where gives the right value "
        "but not the right gradient for alpha, which is x² there. Look for a form with no "
        "division by alpha.",
        "With u = alpha * x, the second term is x * sin(u) * (sin(u) / u). torch.sinc(v) is "
        "sin(πv) / (πv), and has the right value and gradient at 0.",
    ],
)
