from types import ModuleType

import torch
import torch.nn.functional as F
from torch import Tensor

from warpwise import jit
from warpwise.course.spec import PythonSpec, Tolerance, WrongAnswer
from warpwise.measure.tolerance import mismatches


def layout(tensor: Tensor) -> str:
    strides = "contiguous" if tensor.is_contiguous() else f"with strides {list(tensor.stride())}"
    return f"{tensor.dtype} {list(tensor.shape)}, {strides}"


def check_kernel(answer: ModuleType, x: Tensor) -> Tensor:
    expected = F.glu(x.double())
    report = jit.trace(answer.gate, x, faults=False)
    if report.faults:
        raise jit.KernelFault(report.faults)
    got, wanted = report.result, layout(torch.empty(expected.shape))
    if layout(got) != wanted:
        raise WrongAnswer(f"For x of {layout(x)}, gate gives {layout(got)}. It should be {wanted}.")
    if x.numel() and not report.launches:
        raise WrongAnswer("gate launched no kernel.")
    if mismatches(got, expected, Tolerance()).any():
        raise WrongAnswer(f"For x of {layout(x)}, gate's values are wrong.")
    return got


def check_fake(answer: ModuleType, x: Tensor, real: Tensor) -> None:
    # A meta tensor has no memory, so PyTorch sends it to the fake.
    try:
        fake = answer.gate(torch.empty_strided(x.shape, x.stride(), device="meta"))
    except RuntimeError as error:
        raise WrongAnswer(f"gate has no fake that works. PyTorch says: {error}") from None
    if not fake.is_meta:
        raise WrongAnswer(f"The fake's result is on {fake.device}, and not on x's device.")
    if layout(fake) != layout(real):
        raise WrongAnswer(
            f"For x of {layout(x)}, the fake promises {layout(fake)}, "
            f"but the real result is {layout(real)}."
        )


def check(answer: ModuleType) -> None:
    if not isinstance(answer.gate, torch.library.CustomOpDef):
        raise WrongAnswer("gate must be a function under @torch.library.custom_op.")
    shapes = (3, 10), (6,), (2, 13, 82), (0, 4)
    for x in (*map(torch.randn, shapes), torch.randn(6, 5).T):
        check_fake(answer, x, check_kernel(answer, x))


spec = PythonSpec(
    title="Register a kernel as an operator",
    check=check,
    hints=[
        "Follow squared_relu: a decorator on the function, then a fake. What is new is that the "
        "result does not have x's shape.",
        "The result's shape is (*x.shape[:-1], x.shape[-1] // 2), and x.new_empty(shape) makes a "
        "contiguous tensor on x's device. The fake is that line alone.",
        "Launch one thread for each of the result's n values, passing x.contiguous(). If n is 0, "
        "skip the launch: a grid must have at least one block.",
    ],
)
