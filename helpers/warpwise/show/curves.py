"""A line chart of one measurement against one setting."""

from collections.abc import Mapping

from warpwise.show import style
from warpwise.show.style import Picture


def curve(
    values: Mapping[float, float], across: str, up: str, title: str = "", *, doubling: bool = False
) -> Picture:
    """Show `values` from x to y. With `doubling`, equal steps across are equal ratios."""
    if not values:
        raise ValueError("a curve needs at least one point")
    fig = style.figure(7.6, 3.2)
    axes = fig.add_subplot()
    axes.plot(list(values), list(values.values()), "o-", color=style.BLUE, markersize=4)
    if doubling:
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlabel=across, ylabel=up, ylim=(0, 1.1 * max(values.values())))
    style.tidy(axes)
    style.title(axes, title)
    points = "; ".join(f"{x:g}: {y:.4g}" for x, y in values.items())
    return style.picture(fig, f"{title}. {up} by {across}. {points}.")
