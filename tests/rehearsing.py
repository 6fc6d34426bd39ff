"""Which kernels a call chooses on a GPU that is not here."""

import pytest

from warpwise import jit
from warpwise.jit import MODELS, rehearsal


def kernels_taken(arch, call):
    """What `call` would launch on that GPU. Nothing is compiled."""
    kernels = []
    with pytest.MonkeyPatch.context() as patch, rehearsal.rehearse(MODELS[arch]):
        patch.setattr(jit.Kernel, "_rehearse", lambda kernel, *_: kernels.append(kernel))
        call()
    return kernels
