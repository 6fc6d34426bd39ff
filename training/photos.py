"""The photographs that the network practises on. The course's cat is not among them.

All come with scikit-image, and are CC0 or in the public domain:

    astronaut.png           NASA
    camera.png              Lav Varshney
    coffee.png              Rachel Michetti
    rocket.jpg              SpaceX
    ihc.png                 Center for Microscopy and Molecular Imaging
    grass.png               linolafett, on DeviantArt
"""

import math
import random

import skimage.data
import torch
import torch.nn.functional as F
from torch import Tensor

# How often each is drawn: scenes more than textures.
SHARES = {
    "astronaut": 4,
    "coffee": 3,
    "camera": 2,
    "rocket": 1,
    "immunohistochemistry": 1,
    "grass": 1,
}


class Photos:
    """Six pictures are few, so each crop is zoomed, turned and recoloured at random."""

    def __init__(self, device: str) -> None:
        arrays = (torch.tensor(getattr(skimage.data, name)(), device=device) for name in SHARES)
        self.pictures = [
            torch.atleast_3d(each).expand(-1, -1, 3).permute(2, 0, 1) / 255 for each in arrays
        ]

    def batch(self, count: int, size: int) -> Tensor:
        """[count, 3, size, size] in 0..1."""
        chosen = random.choices(self.pictures, list(SHARES.values()), k=count)
        return torch.cat([_recolour(_crop(picture, size)) for picture in chosen])


def _crop(picture: Tensor, size: int) -> Tensor:
    _, height, width = picture.shape
    side = round(math.exp(random.uniform(math.log(size), math.log(min(height, width)))))
    top, left = random.randint(0, height - side), random.randint(0, width - side)
    crop = picture[None, :, top : top + side, left : left + side]
    crop = F.interpolate(crop, size, mode="bilinear", antialias=True)
    return (crop.flip(3) if random.random() < 0.5 else crop).rot90(random.randrange(4), (2, 3))


def _recolour(crop: Tensor) -> Tensor:
    crop = crop[:, random.sample(range(3), 3)].clamp(0, 1) ** random.uniform(0.7, 1.4)
    tint = crop.new_tensor([random.uniform(0.7, 1.0) for _ in range(3)])
    return crop * tint[:, None, None]
