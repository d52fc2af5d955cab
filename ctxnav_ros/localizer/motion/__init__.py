"""How one keyframe follows from the one before."""
