"""The registry of sensor types, and the sources that a configuration makes of them."""
