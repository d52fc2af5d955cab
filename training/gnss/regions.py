"""The places of the public recordings. A figure is held out only if its whole place is."""

SIMULATOR = "simulator"  # no place, so it is never left out with one
ELSEWHERE = "Elsewhere"

# How the names of each place's recordings begin.
_NAMES = {
    "Hong Kong": ("klt", "kowloon", "mongkok", "tst", "tunnel", "whampoa"),
    "Beijing": ("beijing", "changping"),
    "San Francisco Bay": ("bay_", "comma", "mountain_view"),
    "Tokyo": ("tokyo",),
}
PLACES = (*_NAMES, ELSEWHERE)


def place_of(name: str) -> str:
    """Return the place of a recording."""
    found = (place for place, starts in _NAMES.items() if name.startswith(starts))
    return SIMULATOR if name == SIMULATOR else next(found, ELSEWHERE)
