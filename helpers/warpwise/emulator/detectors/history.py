"""The accesses that a race may involve, for a whole launch."""

import numpy as np

from warpwise.emulator.detectors.ordering import Timeline
from warpwise.emulator.detectors.race_messages import Event
from warpwise.emulator.detectors.shadow import Shadow
from warpwise.emulator.machine.regions import WIDEST, Region


class History(Timeline):
    """What a launch remembers from one batch to the next."""

    def __init__(self, arguments: list[Region]) -> None:
        super().__init__()
        self.events: dict[int, Event] = {}
        self.shadows: dict[Region, Shadow] = {}
        # For a store whose threads wrote equal values to one place: who wrote where.
        self.agreeing_writers: dict[int, np.ndarray] = {}
        # Arguments that overlap in the caller's memory share a shadow.
        shadow, origin = Shadow(0), 0
        for region in sorted(arguments, key=lambda each: each.data.ctypes.data):
            address = region.data.ctypes.data
            if address >= origin + shadow.size - 2 * WIDEST:
                shadow, origin = Shadow(0), address - address % WIDEST
            shadow.size = max(shadow.size, address - origin + region.size + 2 * WIDEST)
            shadow.origins[region] = address - origin
            self.shadows[region] = shadow
