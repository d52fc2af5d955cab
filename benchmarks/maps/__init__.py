"""Building maps: using them, and learning them."""
