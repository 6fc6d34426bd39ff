"""Draws the picture whose style the network learns: panes of coloured glass, joined by lead."""

import torch
import torch.nn.functional as F
from torch import Tensor

PANE = 15  # pixels across, on average
LEAD = 2.2  # pixels wide

# From dark to light, so that a photograph's shadows and highlights each find their own colours.
PALETTE = torch.tensor(
    [
        [20, 30, 110],
        [25, 70, 180],
        [20, 140, 175],
        [175, 30, 55],
        [230, 85, 30],
        [245, 155, 30],
        [252, 210, 70],
        [255, 243, 200],
    ]
)


def draw(size: int = 256, seed: int = 0) -> Tensor:
    """[1, 3, size, size] in 0..1."""
    random = torch.Generator().manual_seed(seed)

    def clouds(cells: int) -> Tensor:
        coarse = torch.randn(1, 1, cells, cells, generator=random)
        return F.interpolate(coarse, size, mode="bicubic").flatten()

    # Each pixel belongs to the nearest of some scattered centres.
    corners = torch.cartesian_prod(*[torch.arange(0.0, size, PANE)] * 2)
    centres = corners + PANE * torch.rand(corners.shape, generator=random)
    pixels = torch.cartesian_prod(*[torch.arange(float(size))] * 2)
    distances, panes = torch.cdist(pixels, centres).topk(4, largest=False)
    apart = (centres[panes[:, 1:]] - centres[panes[:, :1]]).norm(dim=2)
    to_edge = ((distances[:, 1:] ** 2 - distances[:, :1] ** 2) / (2 * apart)).amin(1)

    # Neighbouring panes have related colours, as the parts of a picture do.
    row, column = centres.long().clamp(max=size - 1).T
    tone = clouds(5)[row * size + column] + 0.25 * torch.randn(len(centres), generator=random)
    rank = tone.argsort().argsort()
    colours = PALETTE[rank * len(PALETTE) // len(centres)] / 255
    colours *= 0.85 + 0.25 * torch.rand(len(centres), 1, generator=random)

    glow = 0.8 + 0.25 * (to_edge / 5).clamp(max=1)
    glass = (to_edge - LEAD / 2 + 0.5).clamp(0, 1)
    picture = torch.lerp(torch.tensor(0.05), colours[panes[:, 0]] * glow[:, None], glass[:, None])
    return picture.clamp(0, 1).T.reshape(1, 3, size, size)
