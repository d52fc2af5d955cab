"""The factor-graph localizer."""
