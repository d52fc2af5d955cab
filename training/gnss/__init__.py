"""What the context and line-of-sight models share."""
