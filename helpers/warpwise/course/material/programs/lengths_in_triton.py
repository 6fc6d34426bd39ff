"""The kernel row_lengths in Triton, and a count of the instructions that it becomes."""

import re
from collections import Counter

import torch
import triton  # type: ignore[import-untyped]
import triton.language as tl  # type: ignore[import-untyped]


@triton.jit
def row_lengths(x: tl.tensor, lengths: tl.tensor, width: tl.int32, TILE: tl.constexpr) -> None:
    row = tl.program_id(0)  # blockIdx.x
    columns = tl.arange(0, TILE)  # a whole tile of indices: there is no threadIdx
    values = tl.load(x + row * width + columns, mask=columns < width, other=0.0)
    tl.store(lengths + row, tl.sqrt(tl.sum(values * values)))


if __name__ == "__main__":
    x, lengths = torch.randn(4096, 1024, device="cuda"), torch.empty(4096, device="cuda")
    kernel = row_lengths[(4096,)](x, lengths, 1024, TILE=1024)
    torch.testing.assert_close(lengths, x.norm(dim=1))
    print("The lengths are right. Among the instructions in its PTX:")
    found = re.findall(r"\b(?:ld\.global|shfl|st\.shared|ld\.shared|bar)[\w.]*", kernel.asm["ptx"])
    for instruction, count in Counter(found).items():
        print(f"{count:4} {instruction}")
