"""Whether inputs are possible, in the right units, and of one recording."""
