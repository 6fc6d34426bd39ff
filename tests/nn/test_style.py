import torch
import torch.nn.functional as F

import warpwise as ww
from warpwise.nn import StyleNetwork


def test_the_style_network_loads_checkpoints_with_running_statistics(tmp_path):
    state = StyleNetwork().state_dict()
    assert {"conv1.conv2d.weight", "res5.in2.bias", "deconv3.conv2d.bias"} < set(state)
    torch.save(state | {"in1.running_mean": torch.zeros(32)}, tmp_path / "old.pth")
    loaded = StyleNetwork.pretrained(tmp_path / "old.pth")
    assert torch.equal(loaded.conv2.conv2d.weight, state["conv2.conv2d.weight"])


def test_the_shipped_style_repaints_a_photograph_and_keeps_its_subject():
    photo = 255 * ww.photo(96).cpu().permute(2, 0, 1)[None, :, :, :144]
    with torch.no_grad():
        painting = StyleNetwork.pretrained()(photo)
    light = torch.stack([F.avg_pool2d(each.mean(dim=1), 8).flatten() for each in (photo, painting)])
    assert light.corrcoef()[0, 1] > 0.5
    assert (painting - photo).abs().mean() > 20
