"""Teaches `ww.nn.StyleNetwork` to paint in stained glass, on a GPU if there is one.

    uv run --group training python training/train_style.py FOLDER

FOLDER gets `stained_glass.pt`, a `preview.png` of the style and the cat, and a checkpoint from
which a stopped run goes on. The defaults made the weights that the course ships.
"""

import argparse
import contextlib
import math
import random
import time
from pathlib import Path

import stained_glass
import torch
import torch.nn.functional as F
from perceptual_loss import PerceptualLoss
from photos import Photos
from PIL import Image
from torch import Tensor

import warpwise as ww
from warpwise.nn.style import StyleNetwork

LEARNING_RATE = 1.5e-3
WARM_UP = 50  # steps
SAVE_EVERY = 250  # steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=6000)
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument(
        "--size", type=int, default=96, help="of a crop: a multiple of 4, up to 400"
    )
    arguments = parser.parse_args()
    if arguments.size % 4 or not 32 <= arguments.size <= 400:
        parser.error(f"--size must be a multiple of 4 from 32 to 400, not {arguments.size}")
    train(**vars(arguments), device="cuda" if torch.cuda.is_available() else "cpu")


def train(folder: Path, steps: int, batch: int, size: int, device: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    network = untrained().to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.Adam(network.parameters(), betas=(0.9, 0.99), fused=True)
    done = 0
    if (folder / "checkpoint.pt").exists():
        checkpoint = torch.load(folder / "checkpoint.pt", map_location=device)
        network.load_state_dict(checkpoint["network"])
        optimizer.load_state_dict(checkpoint["optimizer"])
        done = checkpoint["steps"]
    random.seed(done)

    style = stained_glass.draw().to(device)
    judge, photos = PerceptualLoss(style), Photos(device)
    for step in range(done + 1, steps + 1):
        rate = min(step / WARM_UP, 0.5 + 0.5 * math.cos(math.pi * step / steps))
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * rate
        originals = photos.batch(batch, size).contiguous(memory_format=torch.channels_last)
        with quick_arithmetic(device):
            losses = judge(paint(network, originals), originals)
        optimizer.zero_grad()
        sum(losses.values()).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()

        if step % SAVE_EVERY == 0 or step == steps:
            save(folder, network, optimizer, step)
            preview(folder, network, style)
            figures = "  ".join(f"{name} {loss.item():.3f}" for name, loss in losses.items())
            print(f"step {step}  {figures}  CPU {time.process_time():.0f} s", flush=True)


def untrained() -> StyleNetwork:
    """Starts each residual block near the identity, so that the photograph gets through at once."""
    network = StyleNetwork()
    for name, parameter in network.named_parameters():
        if name.startswith("res") and name.endswith("in2.weight"):
            torch.nn.init.constant_(parameter, 0.3)
    torch.nn.init.constant_(network.deconv3.conv2d.bias, 0.5 / OUTPUT_SCALE)
    return network


# Adam moves every weight by about the same step, which suits a last layer that gives small numbers.
# `save` stretches that layer to the 0..255 that the finished network gives.
OUTPUT_SCALE = 0.25


def paint(network: StyleNetwork, photos: Tensor) -> Tensor:
    """From 0..1 to 0..1."""
    return network(photos * 255).float() * OUTPUT_SCALE


def quick_arithmetic(device: str) -> contextlib.AbstractContextManager:
    """bfloat16, where the hardware has it. Imitating it would be slower than float32."""
    if device == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device, torch.bfloat16, enabled=native)


def save(folder: Path, network: StyleNetwork, optimizer: torch.optim.Optimizer, steps: int) -> None:
    state = network.state_dict()
    partial = folder / "checkpoint.partial"
    torch.save({"network": state, "optimizer": optimizer.state_dict(), "steps": steps}, partial)
    partial.replace(folder / "checkpoint.pt")

    # float16 halves the file, to 3.4 MB.
    finished = {
        name: (values * (255 * OUTPUT_SCALE if name.startswith("deconv3") else 1))
        .half()
        .cpu()
        .contiguous()
        for name, values in state.items()
    }
    torch.save(finished, folder / "stained_glass.pt")


@torch.no_grad()
def preview(folder: Path, network: StyleNetwork, style: Tensor) -> None:
    cat = ww.photo().permute(2, 0, 1)[None].to(style.device)
    painting = paint(network, cat)
    sample = F.pad(style, (0, 0, 0, painting.shape[2] - style.shape[2]))
    pixels = torch.cat([sample, painting], 3)[0].permute(1, 2, 0).clamp(0, 1) * 255
    Image.fromarray(pixels.byte().cpu().numpy()).save(folder / "preview.png")


if __name__ == "__main__":
    main()
