"""The places of the public recordings. A figure is held out only if its whole place is."""

# How the names of each place's recordings begin.
_NAMES = {
    "Hong Kong": ("klt", "kowloon", "mongkok", "tst", "tunnel", "whampoa"),
    "Beijing": ("beijing", "changping"),
    "San Francisco Bay": ("bay_", "comma", "mountain_view"),
    "Tokyo": ("tokyo",),
}
ELSEWHERE = "Elsewhere"
PLACES = (*_NAMES, ELSEWHERE)
SIMULATOR = "simulator"  # which is at no place, and so is never left out


def place_of(name: str) -> str | None:
    """Return the place of a recording, or None for the simulator."""
    if name == SIMULATOR:
        return None
    return next((place for place, starts in _NAMES.items() if name.startswith(starts)), ELSEWHERE)
