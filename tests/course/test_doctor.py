import dataclasses

import pytest

from warpwise.course.setup.doctor import Card, Machine, diagnose

PACKAGES = {"numpy": "2.4.6", "cupy-cuda13x": "14.2.0", "cuda-bindings": "13.0.1"}
HEALTHY = Machine("linux", PACKAGES, torch_cuda=13, card=Card("T4", 7.5, 580), has_driver=True)


def test_a_healthy_machine():
    assert {finding.level for finding in diagnose(HEALTHY)} == {"ok"}


@pytest.mark.parametrize(
    ("change", "cause", "fix"),
    [
        ({"has_driver": False, "card": None}, "no NVIDIA driver", "install its driver"),
        ({"card": None}, "finds no GPU", "nvidia-smi"),
        ({"card": Card("T4", 7.5, 550)}, "too old for CUDA 13", "580"),
        ({"card": Card("GTX 1080", 6.1, 580)}, "older than sm_75", "T4"),
        ({"torch_cuda": None}, "built without CUDA", "CUDA 13 build"),
        ({"torch_cuda": 12}, "torch for CUDA 12", "fresh environment"),
        ({"packages": PACKAGES | {"numpy": "2.5.2"}}, "too new", "numpy<2.5"),
        ({"platform": "darwin"}, "macOS", "dev container"),
    ],
)
def test_each_trouble_has_a_cause_and_a_fix(change, cause, fix):
    findings = diagnose(dataclasses.replace(HEALTHY, **change))
    (finding,) = [each for each in findings if each.level != "ok"]
    assert cause in finding.text
    assert fix in finding.fix
