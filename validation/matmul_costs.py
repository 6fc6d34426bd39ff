"""Time matmul's candidates on seeded shapes, and fit the constants of its cost model to the times.

python -m validation.matmul_costs sweep times.jsonl --seed 1     # on a GPU; adds to the file
python -m validation.matmul_costs fit times.jsonl                # prints COSTS, for fitted.py
"""

import argparse
import itertools
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from warpwise import jit
from warpwise.jit.replay import Replay
from warpwise.jit.timer import graph_time
from warpwise.measure.suites.matmul import SEEDED
from warpwise.ops.hopper import switch
from warpwise.ops.matmul import costs, launches
from warpwise.ops.matmul.choice import Choice, ranked, worth_timing
from warpwise.ops.matmul.fitted import COSTS
from warpwise.ops.matmul.operands import product_of

Sample = dict[str, Any]  # the case, the kernel's variant, the choice's Work, and its nanoseconds
_STEPS = 1200
_TAIL = 30  # the weight of large regrets
_ACCURACY = 20  # the weight of true times, beside that of good choices
_SOFTNESS = 0.02  # predictions this near to each other are both likely to be chosen


def multiplying_by(choice: Choice, a: Tensor, b: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
    plan = jit.Plan(jit.gpu_of(a.device), (a, b), choice)
    c = launches.multiply.__wrapped__(plan, *plan.inputs, switch.choice_for(a))  # type: ignore[attr-defined]
    replay = Replay(plan, c, a.device)
    return lambda a, b: replay.run((a, b))


def sweep(seed: int, count: int) -> Iterator[Sample]:
    gpu = jit.gpu_of("cuda")
    for case in (case for suite in SEEDED for case in suite.cases(seed, count)):
        a, b = case.problem().inputs
        product = product_of(jit.Plan(gpu, ()), (), a, b)
        for on_hopper in {switch.choice_for(a), False}:
            for choice in worth_timing(ranked(gpu, product, on_hopper)):
                yield {
                    "case": f"{case.precision} {case.label} {on_hopper}",
                    "kernel": choice.tiling.variant,
                    "work": costs.work_of(gpu, product, *choice),
                    "time": 1000 * graph_time(multiplying_by(choice, a, b), a, b).median,
                }


def fit(samples: list[Sample], start: dict[str, costs.Costs]) -> dict[str, costs.Costs]:
    """Gradient descent on logarithms, which keeps the constants positive and the errors relative.

    True times keep the model sensible, but what counts is its choice. So the loss also has each
    case's regret, expected over a softmax of the predictions. Large regrets count for more. They
    come in only once the times are about right, since alone they have many local minima.
    """
    samples = sorted(samples, key=lambda each: each["kernel"])
    work = {
        kernel: costs.Work(*torch.tensor([each["work"] for each in own]).double().T.contiguous())
        for kernel, own in itertools.groupby(samples, lambda each: each["kernel"])
    }
    measured = torch.tensor([each["time"] for each in samples]).double().log()
    names, numbers = np.unique([each["case"] for each in samples], return_inverse=True)
    cases, zeros = torch.from_numpy(numbers), torch.zeros(len(names)).double()
    best = zeros.scatter_reduce(0, cases, measured, "amin", include_self=False)[cases]
    regret = measured - best

    prior = torch.tensor([start[kernel] for kernel in work]).double().log()
    least = torch.tensor([0 if "overlap" in name else -np.inf for name in costs.Costs._fields])
    logs = prior.clone().requires_grad_()
    optimiser = torch.optim.Adam([logs], lr=0.04)
    cooling = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, _STEPS)
    for step in range(_STEPS):
        pairs = zip(work.values(), logs.exp(), strict=True)
        times: list[Any] = [costs.nanoseconds(own, costs.Costs(*row)) for own, row in pairs]
        predicted = torch.cat(times).log()
        first = zeros.scatter_reduce(0, cases, predicted.detach(), "amin", include_self=False)
        odds = ((first[cases] - predicted) / _SOFTNESS).exp()
        chances = odds / zeros.index_add(0, cases, odds)[cases]
        loss = (chances * (regret + _TAIL * regret**2)).sum() / len(names) * (step > _STEPS / 3)
        loss += _ACCURACY * torch.nn.functional.huber_loss(predicted, measured, delta=0.1)
        loss += 2e-5 * (logs - prior).square().sum()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        cooling.step()
        logs.data.clamp_(min=least)  # two limits at most add up
    rounded = ([float(f"{each:.3g}") for each in row] for row in logs.exp().tolist())
    return start | {kernel: costs.Costs(*row) for kernel, row in zip(work, rounded, strict=True)}


def regrets(samples: list[Sample], fitted: dict[str, costs.Costs]) -> dict[str, float]:
    """For each case, the time of the model's choice over that of the best one."""
    by_case: dict[str, list[tuple[float, float]]] = {}
    for each in samples:
        predicted = costs.nanoseconds(costs.Work(*each["work"]), fitted[each["kernel"]])
        by_case.setdefault(each["case"], []).append((predicted, each["time"]))
    return {case: min(pairs)[1] / min(x for _, x in pairs) for case, pairs in by_case.items()}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m validation.matmul_costs", description=__doc__)
    parser.add_argument("command", choices=["sweep", "fit"])
    parser.add_argument("file", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=100, help="of each precision")
    options = parser.parse_args()
    if options.command == "sweep":
        if not torch.cuda.is_available():
            raise SystemExit("A sweep needs a GPU. `warpwise doctor` says why there is none.")
        with options.file.open("a", encoding="utf-8") as file:
            for sample in sweep(options.seed, options.cases):
                print(json.dumps(sample), file=file, flush=True)
        return

    samples = [json.loads(line) for line in options.file.read_text(encoding="utf-8").splitlines()]
    fitted = fit(samples, COSTS)
    for kernel, constants in fitted.items():
        print(f'"{kernel}": {constants},')
    ratios = np.array(list(regrets(samples, fitted).values()))
    mean = np.exp(np.log(ratios).mean())
    print(
        f"Its choices take {mean:.3f} times the best one's time, and at worst {ratios.max():.2f}."
    )


if __name__ == "__main__":
    main()
