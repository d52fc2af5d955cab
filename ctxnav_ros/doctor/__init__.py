"""What a recording holds and what is wrong with it, found without localizing it."""
