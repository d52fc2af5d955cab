"""A small, seeded simulator for the demo and the tests."""
