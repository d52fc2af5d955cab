"""The land-cover network."""
