"""Judges a painting by what a pretrained classifier sees in it."""

import timm
import torch
import torch.nn.functional as F
from torch import Tensor, nn

FEATURE_NETWORK = "resnet18.a1_in1k"  # Ross Wightman's timm weights, Apache 2.0

STYLE_WEIGHTS = (1.0, 1.0, 1.0, 1.0)  # the pixels, then the features at 1/2, 1/4 and 1/8 size
CONTENT_WEIGHT = 0.1
TONE_WEIGHT = 1.0
DIRECTIONS = 64


class PerceptualLoss(nn.Module):
    """Images are [batch, 3, height, width] in 0..1."""

    def __init__(self, style: Tensor) -> None:
        super().__init__()
        self.network = timm.create_model(
            FEATURE_NETWORK, pretrained=True, features_only=True, out_indices=(0, 1, 2)
        )
        self.network.to(style.device, memory_format=torch.channels_last)
        self.network.eval().requires_grad_(False)
        settings = self.network.pretrained_cfg
        self.mean, self.std = (
            style.new_tensor(settings[key])[:, None, None] for key in ("mean", "std")
        )
        turned = torch.cat([style.rot90(turns, (2, 3)) for turns in range(4)])
        self.style = [_points(each) for each in self.features(turned)]
        self.spreads = [each.var(0).mean().sqrt() for each in self.style]

    def features(self, images: Tensor) -> list[Tensor]:
        images = (images - self.mean) / self.std
        return [each.float() for each in (images, *self.network(images))]

    def forward(self, paintings: Tensor, photos: Tensor) -> dict[str, Tensor]:
        painted = self.features(paintings)
        with torch.no_grad():
            seen = self.features(photos)
        layers = zip(STYLE_WEIGHTS, painted, self.style, self.spreads, strict=True)
        with torch.autocast(paintings.device.type, enabled=False):
            style = sum(
                weight * _sliced_distance(_points(ours), wanted) / spread**2
                for weight, ours, wanted, spread in layers
            )
        content = F.mse_loss(painted[-1], seen[-1]) / self.spreads[-1] ** 2
        tone = F.mse_loss(_tones(paintings), _tones(photos))
        return {"style": style, "content": CONTENT_WEIGHT * content, "tone": TONE_WEIGHT * tone}


def _points(features: Tensor) -> Tensor:
    """A row for each pixel: style is which features occur, wherever they do."""
    return features.permute(0, 2, 3, 1).flatten(0, 2)


def _sliced_distance(ours: Tensor, wanted: Tensor, most: int = 2048) -> Tensor:
    """How far apart two clouds of points are, seen along random directions.

    This is the sliced Wasserstein loss of Heitz, Vanhoey, Chambon and Belcour (2021).
    """
    count = min(len(ours), most)
    ours = ours[torch.randperm(len(ours), device=ours.device)[:count]]
    wanted = wanted[torch.randint(len(wanted), (count,), device=ours.device)]
    directions = F.normalize(torch.randn(DIRECTIONS, ours.shape[1], device=ours.device))
    return F.mse_loss((directions @ ours.T).sort().values, (directions @ wanted.T).sort().values)


def _tones(images: Tensor) -> Tensor:
    """Where each image is light and where dark, squinting. Keeps the subject recognisable."""
    return F.instance_norm(F.avg_pool2d(images.float().mean(1, keepdim=True), 8, 2), eps=1e-3)
