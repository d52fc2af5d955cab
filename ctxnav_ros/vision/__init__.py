"""Camera frames, the networks that read them, and the scene classifier."""
