import torch

from warpwise.course.spec import KernelSpec, Output

spec = KernelSpec(
    title="Double a vector, and launch it yourself",
    arguments=lambda n: {"x": torch.randn(n), "y": Output((n,))},
    reference=lambda x: {"y": 2 * x},
    small=[{"n": 5}, {"n": 100}],
    large=[{"n": 100_003}],
    hints=["Round the grid up."],
)
