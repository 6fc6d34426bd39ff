"""Judges an answer in this process. Notebooks and the command line go through worker.py."""

import contextlib
import functools
import random
import re
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import torch

from warpwise import emulator, jit
from warpwise.course.catalog import Exercise
from warpwise.course.checker import guards, loading
from warpwise.course.checker.failures import blaming_the_answer, faulted
from warpwise.course.checker.problem import Problem, Runner
from warpwise.course.checker.repetition import repeated_work
from warpwise.course.checker.verdict import Rejected, Status, Verdict, describe
from warpwise.course.spec import Case, KernelSpec, PythonSpec, call_by_name
from warpwise.jit.timer import queued_time
from warpwise.measure.ceilings import floor_microseconds


def check(exercise: Exercise, text: str, seed: int) -> Verdict:
    random.seed(seed)
    torch.manual_seed(seed)
    spec = exercise.spec
    try:
        if isinstance(spec, PythonSpec):
            verdict = _check_python(spec, text, exercise.file_name)
        else:
            verdict = _KernelCheck(exercise, spec).run(text)
    except Rejected as rejection:
        verdict = rejection.verdict
    verdict.seed = seed
    return verdict


def _load(text: str, file_name: str) -> jit.Module | ModuleType:
    with blaming_the_answer(file_name, Status.DOES_NOT_COMPILE, "Python cannot load your answer."):
        return loading.load(text, file_name)


def runner(exercise: Exercise, spec: KernelSpec, text: str) -> Runner:
    module, launch = _load(text, exercise.file_name), spec.launch
    name = spec.kernel or "launch"
    entry = _entry(module, name)
    if launch is None:
        return lambda arguments: entry(*arguments.values())
    if not isinstance(entry, jit.Kernel | jit.NumbaKernel):
        raise Rejected(Status.DOES_NOT_COMPILE, f"{name} must be a kernel, under @cuda.jit.")

    def run(arguments: dict[str, Any]) -> None:
        kernel = _entry(module, call_by_name(spec.instance, arguments)) if spec.instance else entry
        call_by_name(launch, {"kernel": kernel} | arguments)

    return run


def _entry(module: jit.Module | ModuleType, name: str) -> Any:
    try:
        return module[name] if "<" in name else getattr(module, name)  # type: ignore[index]
    except (AttributeError, jit.CompileError) as error:
        summary = f"The answer must define {name}."
        detail = str(error) if isinstance(module, jit.Module) else ""
        raise Rejected(Status.DOES_NOT_COMPILE, summary, detail=detail) from None


def _check_python(spec: PythonSpec, text: str, file_name: str) -> Verdict:
    with guards.counted_lines(file_name):
        module = _load(text, file_name)
        assert isinstance(module, ModuleType), "a PythonSpec's starter is a .py file"
        with blaming_the_answer(file_name, Status.FAULT, "Your code raised an exception."):
            spec.check(module)
    return Verdict(Status.PASSED, "Right on every test input.")


class _KernelCheck:
    def __init__(self, exercise: Exercise, spec: KernelSpec) -> None:
        self.exercise = exercise
        self.spec = spec
        self.verdict = Verdict(Status.PASSED)

    def run(self, text: str) -> Verdict:
        needs = self.spec.needs or "sm_75"
        emulated = needs in emulator.EMULATED_ARCHS
        on_gpu = jit.has_gpu_for(needs)
        archs = needs.removesuffix("a"), jit.gpu_of("cpu").arch
        arch = max(archs, key=lambda each: jit.MODELS[each].capability)
        with jit.as_gpu(arch):
            answer = runner(self.exercise, self.spec, text)
            if emulated:
                self._emulate_small_cases(answer)
                self._hold_to_budgets(answer)
        if on_gpu:
            self._run_on_gpu(answer, [*([] if emulated else self.spec.small), *self.spec.large])
        elif not emulated:
            summary = f"It compiles, but only {needs} can run it, so its results are not checked."
            raise Rejected(Status.NEEDS_ANOTHER_GPU, summary)
        self.verdict.summary = self.verdict.summary.strip()
        return self.verdict

    @contextlib.contextmanager
    def _on(self, case: Case) -> Iterator[None]:
        """Whatever is rejected in here was rejected for this case."""
        try:
            yield
        except Rejected as rejection:
            if rejection.verdict.status is not Status.DOES_NOT_COMPILE:
                rejection.verdict.case = case
            rejection.verdict.output = self.verdict.output
            raise

    def _emulate(self, answer: Runner, case: Case, faults: bool) -> jit.Trace:
        problem = Problem(self.spec, case, "cpu")
        guard = guards.kernels_only() if self.spec.launch is None else contextlib.nullcontext()
        with (
            blaming_the_answer(self.exercise.file_name, Status.FAULT, "the launch failed."),
            guard,
        ):
            trace = jit.trace(answer, problem.arguments, faults=faults)
        trace.result = None  # whatever launch(...) returned need not survive pickling
        self.verdict.output = trace.output
        if trace.faults:
            raise faulted(trace.faults)
        if not trace.launches:
            raise Rejected(Status.WRONG_VALUES, "no kernel was launched.")
        problem.verify(answer)
        if any(map(_is_a_repeated_global_write, trace.warnings)):
            _reject_repeated_work(problem.recorded(answer))
        known = {(each.kind, each.lines) for each in self.verdict.warnings}
        self.verdict.warnings += [w for w in trace.warnings if (w.kind, w.lines) not in known]
        return trace

    def _emulate_small_cases(self, answer: Runner) -> None:
        launches = []
        for case in self.spec.small:
            with self._on(case):
                launches.append(self._emulate(answer, case, faults=True).launches)
        follow_ups = self.spec.follow_up(launches) if self.spec.follow_up else []
        count = len(launches) + sum(self._emulate_follow_up(answer, case) for case in follow_ups)
        self.verdict.summary = f"Right on {_cases(count, 'emulated')}, with no faults."

    def _emulate_follow_up(self, answer: Runner, case: Case) -> bool:
        """Whether it ran to its end: a right answer can ask for more than the emulator takes."""
        try:
            with self._on(case):
                self._emulate(answer, case, faults=False)
        except Rejected as rejection:
            if rejection.verdict.status is not Status.TIMED_OUT:
                raise
            return False
        return True

    def _hold_to_budgets(self, answer: Runner) -> None:
        traces: dict[str, jit.Trace] = {}
        for budget in self.spec.budgets:
            with self._on(budget.case):
                if (label := describe(budget.case)) not in traces:
                    traces[label] = self._emulate(answer, budget.case, faults=False)
                trace = traces[label]
                spent = getattr(trace.counts, budget.count)
                what = _spelled(budget.count)
                account = f"{what}: {spent:,}, on a budget of {budget.limit:,}."
                if spent > budget.limit:
                    raise Rejected(
                        Status.OVER_BUDGET,
                        f"the values are right, but the cost is not. {account} {budget.advice}",
                        warnings=trace.warnings,
                        costs=trace,
                    )
            self.verdict.summary += f" {account}"

    def _run_on_gpu(self, answer: Runner, cases: list[Case]) -> None:
        for case in cases:
            with self._on(case):
                problem = Problem(self.spec, case, "cuda")
                with blaming_the_answer(self.exercise.file_name, Status.FAULT, "the GPU failed."):
                    answer(problem.arguments)
                    torch.cuda.synchronize()
                problem.verify()
        if cases:
            self.verdict.summary += (
                f" Right on {_cases(len(cases), 'GPU')}. "
                f"Timed on the {jit.gpu_of('cuda').name} with {describe(cases[-1])}."
            )
            self._time(answer, problem)

    def _time(self, answer: Runner, problem: Problem) -> None:
        names = list(problem.arguments)

        def pytorch(arguments: dict[str, Any]) -> None:
            # Answers multiply float32 in full, so PyTorch's convolutions must too.
            with torch.device("cuda"), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
                call_by_name(self.spec.reference, arguments)

        def positional(each: Runner, *values: Any) -> None:
            each(dict(zip(names, values, strict=True)))

        runners = {"yours": answer}
        if self.exercise.solution.exists():
            runners["the solution"] = runner(
                self.exercise, self.spec, self.exercise.solution_text()
            )
        for who, each in (runners | {"PyTorch": pytorch}).items():
            run = functools.partial(positional, each)
            self.verdict.microseconds[who] = queued_time(run, *problem.arguments.values()).median
        flops = call_by_name(self.spec.flops, problem.arguments) if self.spec.flops else 0
        dtype = next(x.dtype for x in problem.arguments.values() if torch.is_tensor(x))
        self.verdict.floor_microseconds = floor_microseconds(
            problem.least_bytes_moved(), flops, dtype
        )


def _is_a_repeated_global_write(warning: emulator.Fault) -> bool:
    array = warning.array
    return warning.kind == "same-value-write" and array is not None and array.space == "global"


def _reject_repeated_work(recorded: jit.Trace) -> None:
    for launch in recorded.launches:
        if repetition := repeated_work(launch.accesses):
            raise Rejected(Status.OVER_BUDGET, f"the values are right, but {repetition}")


def _spelled(count: str) -> str:
    """One of the emulator's counts, in the lessons' words."""
    words = count.replace("steps", "instructions").replace("_", " ").capitalize()
    return re.sub("flops", "FLOPs", words, flags=re.IGNORECASE)


def _cases(count: int, kind: str) -> str:
    return f"{count} {kind} case{'' if count == 1 else 's'}"
