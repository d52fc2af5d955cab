"""GNSS physics, and the indicator that judges reception."""
