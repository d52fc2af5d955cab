"""The motion gate: still or moving."""
