"""Quantities and lists as people read them."""

from collections.abc import Sequence

_MAX_NAMES = 3


def duration(span_s: float) -> str:
    """Return a span of time in its two largest units."""
    if span_s < 10:
        return f"{span_s:.2g} s"
    minutes, seconds = divmod(round(span_s), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


def length(length_m: float) -> str:
    """Return a length to two or three digits."""
    if length_m >= 999.5:
        return f"{length_m / 1e3:,.1f} km"
    return f"{length_m:.{2 if length_m < 1 else 1 if length_m < 100 else 0}f} m"


def percent(share: float) -> str:
    """Return a share in whole per cent, never rounded to none or all."""
    if 0 < share < 0.01:
        return "<1 %"
    return ">99 %" if 0.99 < share < 1 - 1e-9 else f"{share * 100:.0f} %"


def few(names: Sequence[str]) -> str:
    """Return the first few names, and how many more there are."""
    more = f" and {len(names) - _MAX_NAMES} more" if len(names) > _MAX_NAMES else ""
    return ", ".join(names[:_MAX_NAMES]) + more
