"""Times one case: our kernel and its peers, each verified first, by both clocks."""

import contextlib
import statistics
import time
import warnings
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from warpwise import jit, ops
from warpwise.emulator.collector import collector_paused
from warpwise.jit.timer import Timing, call_time, captured
from warpwise.measure import ceilings
from warpwise.measure.cases import DTYPES, Case
from warpwise.measure.problems import OURS, PORTABLE, Problem, as_tuple
from warpwise.measure.tolerance import mismatches
from warpwise.measure.turns import Turns
from warpwise.nn import FallbackWarning


@dataclass(frozen=True)
class Measurement:
    gpu: Timing
    call: Timing
    first_call_seconds: float
    peak_bytes: int  # allocated during one call, its result included
    wrong_values: int  # outside the tolerance; a peer is timed even so
    whole_job: bool  # a copy, or the convolution alone, is a yardstick and not a rival


@dataclass
class Result:
    operator: str
    precision: str
    case: str
    work: float = 0  # FLOPs, or else bytes: the fewest that the job needs
    unit: str = ""  # "TFLOP/s" or "GB/s"
    ceiling: float = 0  # in that unit, measured on this GPU
    measured: dict[str, Measurement] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # contender -> why
    nearby: list["Result"] = field(default_factory=list)  # ours alone, on other sizes
    tf32: bool = False

    @property
    def failed(self) -> bool:
        wrong = any(self.measured[name].wrong_values for name in self.ours)
        return wrong or any(each.failed for each in self.nearby)

    @property
    def ours(self) -> list[str]:
        return [name for name in (OURS, PORTABLE) if name in self.measured]

    @property
    def rivals(self) -> list[str]:
        whole = (name for name, each in self.measured.items() if each.whole_job)
        return [name for name in whole if name not in self.ours]

    def rate(self, name: str = OURS) -> float:
        return self.work / (self.measured[name].gpu.median * 1e-6) / _UNITS[self.unit]

    def speedup(self, over: str, clock: str = "gpu", of: str = OURS) -> float:
        theirs, ours = (getattr(self.measured[name], clock) for name in (over, of))
        return theirs.median / ours.median

    def lead(self, of: str = OURS) -> float:
        """Over the strongest peer. With no Hopper kernel, the default is the portable path."""
        of = of if of in self.measured else OURS
        return min(self.speedup(name, of=of) for name in self.rivals)


@dataclass(frozen=True)
class Standing:
    """Over many cases, each against its own strongest peer, by the gpu clock."""

    mean: float  # geometric
    worst: float
    worst_case: str
    won: int
    cases: int


def standing(results: list[Result], of: str = OURS) -> Standing | None:
    leads = [(each.lead(of), each.case) for each in results if each.rivals]
    if not leads:
        return None
    mean = statistics.geometric_mean(lead for lead, _ in leads)
    return Standing(mean, *min(leads), sum(lead >= 1 for lead, _ in leads), len(leads))


_LONGEST_TURN_SECONDS = 60
_UNITS = {"TFLOP/s": 1e12, "GB/s": 1e9}


def mean_speedup(results: list[Result], over: str, clock: str, of: str = OURS) -> float:
    """The geometric mean, over the cases that this peer ran."""
    speedups = [result.speedup(over, clock, of) for result in results if over in result.rivals]
    return statistics.geometric_mean(speedups)


def run_case(
    case: Case,
    peers: Collection[str],
    nearby: int = 0,
    seconds: float = 0.2,
    turns: Turns | None = None,
) -> Result:
    """With `turns`, other processes share the GPU. `set_ceilings` completes the result."""
    result = Result(case.operator.name, case.precision, case.label)
    torch.manual_seed(0)
    with (
        torch.no_grad(),
        torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=True),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")  # torch.compile's advice would break up the tables
        warnings.simplefilter("error", FallbackWarning)
        try:
            _fill(result, case.problem(), peers, _Clocks(seconds, turns))
        except torch.OutOfMemoryError:
            result.skipped[OURS] = "this GPU has too little memory for the case"
    torch.cuda.empty_cache()
    if case.operator.free_sizes:
        result.nearby = [run_case(case.nearby(i), (), 0, seconds, turns) for i in range(nearby)]
    return result


def set_ceilings(result: Result) -> None:
    """Each ceiling is measured once in a process, which must have the GPU to itself."""
    for each in (result, *result.nearby):
        if each.unit == "TFLOP/s":
            each.ceiling = ceilings.flops_per_second(DTYPES[each.precision], each.tf32)
        elif each.unit:
            each.ceiling = ceilings.bytes_per_second()
        each.ceiling /= _UNITS.get(each.unit, 1)


@dataclass(frozen=True)
class _Clocks:
    seconds: float
    turns: Turns | None

    @contextlib.contextmanager
    def alone(self) -> Iterator[None]:
        torch.cuda.synchronize()
        longest = _LONGEST_TURN_SECONDS + 2 * self.seconds
        with self.turns.alone(longest) if self.turns else contextlib.nullcontext():
            yield
            torch.cuda.synchronize()


def _fill(result: Result, problem: Problem, peers: Collection[str], clocks: _Clocks) -> None:
    dtype = problem.inputs[0].dtype
    exact = (each.double() if each.is_floating_point() else each for each in problem.inputs)
    with clocks.alone():  # float64 is slow, and would still be running in another job's turn
        expected = as_tuple(problem.reference(*exact))
    if problem.flops:
        result.work, result.unit = problem.flops, "TFLOP/s"
        result.tf32 = problem.tf32
    else:
        written = sum(each.numel() for each in expected) * dtype.itemsize
        once = written + sum(each.nbytes for each in problem.inputs)
        result.work, result.unit = problem.bytes_moved or once, "GB/s"
    result.measured[OURS] = _measure(OURS, problem, expected, clocks)
    if problem.has_hopper_kernel and jit.has_gpu_for("sm_90a"):
        with ops.hopper.use(False):
            result.measured[PORTABLE] = _measure(OURS, problem, expected, clocks)
    for name in problem.contenders:
        if name in peers:
            try:
                wanted = None if name in problem.parts else expected
                result.measured[name] = _measure(name, problem, wanted, clocks)
            except Exception as error:  # each peer has its own ways of saying that it cannot run
                result.skipped[name] = (str(error).strip() or repr(error)).splitlines()[0]


def _measure(
    name: str, problem: Problem, expected: tuple[Tensor, ...] | None, clocks: _Clocks
) -> Measurement:
    function, inputs = problem.contenders[name](), problem.own_inputs.get(name, problem.inputs)
    # cuDNN times its convolutions at the first call, and must not be misled by a busy GPU.
    may_search = problem.flops and name in ("eager", "cudnn")
    with clocks.alone() if may_search else contextlib.nullcontext():
        torch.cuda.synchronize()
        start = time.perf_counter()
        got = function(*inputs)
        torch.cuda.synchronize()
        first_call = time.perf_counter() - start
    wrong = 0 if expected is None else wrong_values(got, expected, problem)
    del got

    with collector_paused():  # or older tensors might be freed, and hide some of the call's own
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        function(*inputs)
        peak = torch.cuda.max_memory_allocated() - before
    graph_time = captured(function, *inputs)
    with clocks.alone():
        gpu = graph_time(clocks.seconds)
        call = call_time(function, *inputs, seconds=clocks.seconds / 2)
    return Measurement(gpu, call, first_call, peak, wrong, whole_job=expected is not None)


def wrong_values(got: Any, expected: Any, problem: Problem) -> int:
    compared = zip(*map(as_tuple, (got, expected, problem.tolerance)), strict=True)
    return sum(int(mismatches(*each).sum()) for each in compared)
