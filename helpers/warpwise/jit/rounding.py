"""Integer arithmetic for sizing grids and tiles."""


def ceil_div(total: int, part: int) -> int:
    """How many parts cover `total`: `//` rounds down, so negating twice rounds up."""
    return -(-total // part)


def round_up(value: int, unit: int) -> int:
    return ceil_div(value, unit) * unit


def next_power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()
