"""Sensor faults, laid on recordings that have a truth."""
