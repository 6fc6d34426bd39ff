"""The photograph that lessons work on.

photo.jpg is "Chelsea the cat" by Stefan van der Walt, released under CC0, from scikit-image's data.
"""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from warpwise import jit


def photo(height: int | None = None) -> Tensor:
    """A cat, as float32 [height, width, 3] in 0..1 on the default device. Full size: 300 × 451."""
    from PIL import Image

    if height is not None and (not isinstance(height, int) or height < 1):
        raise ValueError(f"height must be a whole number of pixels, 1 or more, not {height!r}")
    with Image.open(Path(__file__).with_name("photo.jpg")) as file:
        image = file.convert("RGB")
    if height is not None:
        width = round(image.width * height / image.height)
        image = image.resize((width, height), Image.Resampling.LANCZOS)
    return torch.from_numpy(np.asarray(image, dtype=np.float32) / 255).to(jit.default_device())
