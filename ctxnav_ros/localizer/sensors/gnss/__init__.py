"""A receiver's pseudoranges, Doppler, carrier phase and fixes."""
