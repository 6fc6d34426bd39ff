"""Diagrams for the lessons on PyTorch operators."""

from warpwise.show import style
from warpwise.show.style import Picture


def three_parts() -> Picture:
    """Who asks an operator what, and which of its parts answers."""
    fig = style.figure(9, 2.7)
    axes = style.sheet(fig.subplots(), 18, 5.4)
    rows = [
        ("eager PyTorch", "“What are the values?”", "the kernel's launch", style.GREEN),
        ("torch.compile", "“What shape and strides?”", "the fake", style.SKY),
        ("autograd", "“What is the gradient?”", "the backward", style.ORANGE),
    ]
    style.label(axes, 2, 0.4, "Who asks", fontweight="bold")
    style.label(axes, 15, 0.4, "What you register", fontweight="bold")
    for row, (asker, question, part, colour) in enumerate(rows):
        top = 1 + 1.45 * row
        style.box(axes, 0.1, top, 3.8, 1.1, asker, fill=style.EMPTY)
        style.box(axes, 12.4, top, 5.2, 1.1, part, fill=style.tint(colour, 0.4))
        style.arrow(axes, (4, top + 0.7), (12.3, top + 0.7))
        style.label(axes, 8.1, top + 0.3, question)
    return style.picture(
        fig,
        "Eager PyTorch asks an operator's launch for values, torch.compile asks its fake for the "
        "result's shape and strides, and autograd asks its backward for the gradient.",
    )
