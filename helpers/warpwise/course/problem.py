"""One case of an exercise made concrete: fresh inputs, poisoned outputs, and the right answer."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from warpwise.course.diagnosis import diagnose
from warpwise.course.spec import Case, KernelSpec, Output, call_by_name
from warpwise.course.verdict import ErrorMap, Rejected, Status
from warpwise.jit.emulation import TracedLaunch
from warpwise.measure.tolerance import first_index, mismatches

# Bytes that no right answer leaves behind: all ones is a NaN in every floating-point format.
_FLOAT_POISON, _INTEGER_POISON = 0xFF, 0xA5
_LARGEST_MAP = 2**22


class Problem:
    def __init__(self, spec: KernelSpec, case: Case, device: str) -> None:
        self._spec = spec
        self._device = device
        declared = spec.arguments(**case)
        self._outputs = {name: each for name, each in declared.items() if isinstance(each, Output)}
        self.arguments = {name: _place(each, device) for name, each in declared.items()}
        self._before = {
            name: each.clone() for name, each in self.arguments.items() if isinstance(each, Tensor)
        }

    def verify(self, launches: Sequence[TracedLaunch] = ()) -> None:
        """Reject the answer unless it left the inputs alone and got every output right."""
        for name, before in self._before.items():
            if (
                name not in self._outputs
                and (changed := _differs(self.arguments[name], before)).any()
            ):
                raise Rejected(
                    Status.WRONG_VALUES,
                    f"the input {name} was changed, first at {list(first_index(changed))}. "
                    "Write only to the outputs.",
                )
        exact = self.arguments | {name: widened(each) for name, each in self._before.items()}
        with torch.device(self._device):
            expected = call_by_name(self._spec.reference, exact)
        for name, right in expected.items():
            self._compare(name, right, launches)

    def _compare(self, name: str, expected: Tensor, launches: Sequence[TracedLaunch]) -> None:
        got = self.arguments[name]
        tolerance = call_by_name(self._spec.tolerance, self.arguments | self._before)
        wrong = mismatches(got, expected, tolerance)
        if not wrong.any():
            return
        unwritten = wrong & ~_differs(got, self._before[name])
        index = first_index(wrong)
        found = "was never written" if unwritten[index] else f"is {got[index].item():.7g}"
        summary = (
            f"{name} is wrong in {int(wrong.sum()):,} of its {wrong.numel():,} places. "
            f"{name}{list(index)} {found}, and should be {expected[index].item():.7g}. "
            + diagnose(name, got, expected, wrong, unwritten, tolerance, launches)
        )
        picture = None
        if wrong.numel() <= _LARGEST_MAP:
            picture = ErrorMap(name, wrong.cpu().numpy(), unwritten.cpu().numpy())
        raise Rejected(Status.WRONG_VALUES, summary.strip(), error_map=picture)

    def least_bytes_moved(self) -> int:
        """Each input read once and each output written once; scratch does not count."""
        with torch.device(self._device):
            results = call_by_name(self._spec.reference, self.arguments)
        needed = [name for name in self._before if name in results or name not in self._outputs]
        return sum(self.arguments[name].nbytes for name in needed)


def _place(argument: Any, device: str) -> Any:
    if isinstance(argument, Tensor):
        return argument.to(device)
    if not isinstance(argument, Output):
        return argument
    tensor = torch.empty(tuple(argument.shape), dtype=argument.dtype, device=device)
    if argument.start is not None:
        return tensor.copy_(torch.as_tensor(argument.start))
    _bytes(tensor).fill_(_FLOAT_POISON if tensor.is_floating_point() else _INTEGER_POISON)
    return tensor


def _bytes(tensor: Tensor) -> Tensor:
    """[..., itemsize]; a view if the tensor is contiguous."""
    flat = tensor.contiguous().view(-1).view(torch.uint8)
    return flat.view(*tensor.shape, tensor.itemsize)


def _differs(one: Tensor, other: Tensor) -> Tensor:
    """Bit for bit, so that a NaN equals itself."""
    return (_bytes(one) != _bytes(other)).any(dim=-1)


def widened(tensor: Tensor) -> Tensor:
    return tensor.to(torch.float64, copy=True) if tensor.is_floating_point() else tensor.clone()
