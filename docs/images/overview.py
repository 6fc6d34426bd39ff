"""Redraws overview.png, the README's picture, from three real traces. It needs no GPU."""

import io
from pathlib import Path

import torch
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

import warpwise as ww
from warpwise.show import Picture, style

SOURCE = r"""
__global__ void reverse(const float* x, float* y) {
    __shared__ float tile[64];
    int i = threadIdx.x;
    tile[i] = x[i];
    y[i] = tile[63 - i];
}

__global__ void red_channel(const float* image, float* red) {
    int pixel = threadIdx.x;
    red[pixel] = image[3 * pixel];
}
"""

MARGIN, HEADING = 36, 62
LEFT_WIDTH = 1000
FONT = ImageFont.truetype(font_manager.findfont("DejaVu Sans:bold"), 28)


def pictures() -> tuple[Picture, Picture, Picture]:
    module = ww.compile(SOURCE, name="overview.cu")
    racy = module.reverse[1, 64].trace(torch.rand(64), torch.empty(64))
    race = ww.show.fault_picture(racy.faults[0])
    assert race is not None
    strided = module.red_channel[1, 32].trace(torch.rand(32, 3), torch.empty(32), record=True)
    q, k, v = torch.randn(3, 1, 1, 512, 32, dtype=torch.float16)
    attention = ww.trace(ww.ops.window_attention, q, k, v, 64, faults=False, record=True)
    return race, ww.show.sectors(strided, "image"), ww.show.tiles(attention, window=64)


def scaled(picture: Picture, width: int = 0, height: int = 0) -> Image.Image:
    image = Image.open(io.BytesIO(picture.png)).convert("RGB")
    factor = width / image.width if width else height / image.height
    size = round(image.width * factor), round(image.height * factor)
    return image.resize(size, Image.Resampling.LANCZOS)


def place(page: Image.Image, card: Image.Image, x: int, y: int, heading: str) -> None:
    ImageDraw.Draw(page).text((x + 4, y - 14), heading, style.PAPER, FONT, anchor="ls")
    corners = Image.new("L", card.size)
    ImageDraw.Draw(corners).rounded_rectangle((0, 0, *card.size), radius=14, fill=255)
    page.paste(card, (x, y), corners)


def main() -> None:
    race, sectors, tiles = pictures()
    top, bottom = scaled(race, LEFT_WIDTH), scaled(sectors, LEFT_WIDTH)
    right = scaled(tiles, height=top.height + HEADING + bottom.height)
    size = LEFT_WIDTH + right.width + 3 * MARGIN, HEADING + right.height + MARGIN
    page = Image.new("RGB", size, style.INK)
    place(page, top, MARGIN, HEADING, "The checker names your mistake")
    place(page, bottom, MARGIN, 2 * HEADING + top.height, "See what each memory access costs")
    place(page, right, LEFT_WIDTH + 2 * MARGIN, HEADING, "Work up to tiled attention")
    small = page.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    small.save(Path(__file__).with_suffix(".png"), optimize=True)


if __name__ == "__main__":
    main()
