"""Says which shuffle gave an undefined value, and where that value was used."""

import math
from typing import NamedTuple

from warpwise.emulator.detectors.findings import Findings
from warpwise.emulator.detectors.wording import full_stop
from warpwise.emulator.machine.lanes import Lanes
from warpwise.emulator.machine.threads import Site
from warpwise.emulator.traffic import WARP

KIND = "undefined-shuffle"


class Origin(NamedTuple):
    site: Site
    column: int  # of the thread that shuffled, in its block
    source: int  # the lane that it read
    is_named: bool  # whether its mask had that lane


def report_use(findings: Findings, origin: Origin, site: Site, lanes: Lanes, use: str) -> None:
    """`use` says what the first of the lanes does, with {} for the value."""
    if findings.is_repeat(KIND, [origin.site, site], lanes.count):
        return
    user = findings.first_of(site, lanes)
    block_start = lanes.table.first_thread + lanes.first - lanes.first % lanes.table.columns
    shuffler = findings.participant(origin.site, block_start + origin.column)
    threads = math.prod(findings.launch.block)
    if (origin.column & -WARP) + origin.source >= threads:
        reason = f"does not exist in a block of {threads} threads"
    else:
        reason = "has exited" if origin.is_named else "is outside the mask"
    who = "It" if user.thread == shuffler.thread else findings.name(user).capitalize()
    summary = (
        f"{findings.name(shuffler)} shuffles on line {shuffler.location.number} from lane "
        f"{origin.source}, which {reason}, and gets an undefined value. {who} then "
        f"{use.format('what comes of that value')} on line {user.location.number}"
        f"{full_stop(lanes.count)}"
    )
    fix = (
        "Let whole warps take part, with a neutral value in the lanes that have no work, "
        "or use the result only if the lane that it came from took part."
    )
    findings.add(KIND, summary, fix, [shuffler, user], lanes.count)
