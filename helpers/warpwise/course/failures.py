"""Turns the exceptions and faults of an answer's code into verdicts."""

import contextlib
from collections.abc import Iterator

from warpwise import emulator, jit
from warpwise.course import loading
from warpwise.course.spec import WrongAnswer
from warpwise.course.verdict import Rejected, Status


@contextlib.contextmanager
def blaming_the_answer(file_name: str, status: Status, summary: str) -> Iterator[None]:
    """Turn whatever goes wrong in the answer's code into a verdict."""
    try:
        yield
    except Rejected:
        raise
    except WrongAnswer as error:
        raise Rejected(Status.WRONG_VALUES, str(error)) from None
    except jit.CompileError as error:
        raise Rejected(Status.DOES_NOT_COMPILE, "The compiler says:", detail=str(error)) from None
    except jit.KernelFault as error:
        raise faulted(error.faults) from None
    except emulator.LaunchTooLarge as error:
        raise Rejected(Status.TIMED_OUT, "the launch is too large.", detail=str(error)) from None
    except (Exception, SystemExit) as error:
        raise Rejected(status, summary, detail=loading.explain(error, file_name)) from None


def faulted(faults: list[emulator.Fault]) -> Rejected:
    if all(fault.kind == "no-progress" for fault in faults):
        return Rejected(Status.TIMED_OUT, "the kernel never finishes.", faults=faults)
    count = "a fault" if len(faults) == 1 else f"{len(faults)} faults"
    return Rejected(Status.FAULT, f"the emulator found {count}.", faults=faults)
