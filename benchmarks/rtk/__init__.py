"""RTK against a base station, beside RTKLIB."""
