"""Every .cu file of the course compiles for every supported GPU, or says which it needs."""

import re

import pytest

from warpwise import paths
from warpwise.course import catalog
from warpwise.emulator import MODELS
from warpwise.jit import Source, nvrtc

FILES = sorted(
    path
    for folder in (paths.KERNELS, paths.EXERCISES, paths.SOLUTIONS)
    for path in folder.rglob("*.cu")
)


def templates_of(path):
    """The instances that a file lists, or that its exercise launches."""
    listed = re.findall(r"^// Instance: (.+)$", path.read_text(encoding="utf-8"), re.MULTILINE)
    owners = [each for each in catalog.exercises() if path in (each.starter, each.solution)]
    return listed + [each.spec.kernel for each in owners]


@pytest.mark.parametrize("path", FILES, ids=lambda path: str(path.relative_to(paths.COURSE)))
def test_compiles_for_every_architecture(path):
    source = Source.from_file(path, {})
    needs = re.search(r"^// Needs: (sm_\d+)", source.text, re.MULTILINE)
    oldest = MODELS[needs[1] if needs else "sm_75"].capability
    names = templates_of(path)
    for arch, gpu in MODELS.items():
        if gpu.capability >= oldest:
            build = nvrtc.build(source, arch, names)
            assert ".entry" in build.ptx, "list a template's instances as `// Instance: name<...>`"
            assert build.cubin
