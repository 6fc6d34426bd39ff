"""Why the emulator could not run a kernel. A kernel's own bugs are faults, not errors."""


class EmulatorError(RuntimeError):
    """The emulator cannot run this launch."""


class PtxError(EmulatorError):
    """The PTX is malformed."""


class UnsupportedInstruction(EmulatorError):
    """A thread reached an instruction that the emulator lacks."""


class LaunchTooLarge(EmulatorError):
    """The launch would take too long, or too much memory, to emulate."""
