"""Check in the SASS that no kernel which may start early touches global memory before it waits."""

import argparse
import functools
import re
import sys
from collections.abc import Iterator
from unittest import mock

import warpwise as ww
from validation.operators.workloads import CALLS, HOPPER_CALLS, random_tensor
from warpwise import jit
from warpwise.jit import MODELS, ptx, rehearsal
from warpwise.jit.sass import Instruction

ARCH = "sm_90"
_WAIT = "ACQBULK"  # griddepcontrol.wait
# LD, ST and ATOM take an address in any space. UTMA and UBLK are TMA's, but for its cache of maps.
_GLOBAL = re.compile(r"(LDG|LDGSTS|STG|ATOMG|REDG|LD|ST|ATOM|RED|UTMA(LDG|STG|REDG)|UBLK\w+)\b")
_SECOND_LAUNCH = "reads its inputs early: the launch before it has waited, and does not write them"
EXPLAINED = {
    "normalize_tiles": _SECOND_LAUNCH,
    "normalize_pixels": _SECOND_LAUNCH,
    "backward_by_tile": _SECOND_LAUNCH,
    "thin_second_pass": _SECOND_LAUNCH,
    "multiply_on_hopper": "waits inside its loops, on their first turn",
}


def before_the_wait(code: list[Instruction]) -> Iterator[Instruction]:
    """The accesses to global memory that some path reaches with no wait, taken or not."""
    labels = {each.text[:-1]: place for place, each in enumerate(code) if each.address is None}
    seen, starts = set(), [0]
    while starts:
        for place in range(starts.pop(), len(code)):
            if place in seen:
                break
            seen.add(place)
            text = code[place].text
            is_conditional = bool(re.match(r"@|\S+ !?U?P\d|BRA\.DIV", text))
            operation = re.sub(r"^@\S+ ", "", text)
            if _GLOBAL.match(operation):
                yield code[place]
            if operation.startswith(("BRA", "BRX", "CALL")):
                starts += [labels[each] for each in re.findall(r"[.$\w]+", text) if each in labels]
            if operation.startswith((_WAIT, "BRA", "EXIT", "RET")) and not is_conditional:
                break


def sample_kernels() -> list[jit.Kernel]:
    """Those that the operators' sample calls launch on an H100."""
    make = functools.partial(random_tensor, "cpu")
    with (
        rehearsal.rehearse(MODELS[ARCH]),
        mock.patch.object(jit.Kernel, "_rehearse", autospec=True) as launched,
        ww.emulated(),
    ):
        for calls, on_hopper in (CALLS, False), (HOPPER_CALLS, True):
            with ww.ops.hopper.use(on_hopper):
                for call in calls.values():
                    call(make)
    return list(dict.fromkeys(each.args[0] for each in launched.call_args_list))


def main() -> int:
    prog = "python -m validation.dependent_launch"
    argparse.ArgumentParser(prog=prog, description=__doc__).parse_args()
    checked = failures = 0
    for kernel in sample_kernels():
        if "dependent_launch.cuh" not in " ".join(kernel.source.files):
            continue
        compiled = kernel._compiled(ARCH)
        if not ptx.may_start_early(compiled.build.ptx, compiled.entry):
            continue
        checked += 1
        code, reason = kernel.instructions(ARCH)["SASS"], EXPLAINED.get(kernel.name.split("<")[0])
        early = list(before_the_wait(code))
        if early and reason:
            print(f"{kernel.name} {reason}")
        non_coherent = [each for each in code if re.search(r"LDG\S*\.CONSTANT", each.text)]
        if faults := non_coherent + ([] if reason else early):
            failures += 1
            print(f"FAILED: {kernel.name} with {kernel.source.defines}")
            print(*(f"    {each.place}: {each.text}" for each in faults[:4]), sep="\n")
    print(f"{checked} kernels may start early; {failures} failed.")
    return 1 if failures or not checked else 0


if __name__ == "__main__":
    sys.exit(main())
