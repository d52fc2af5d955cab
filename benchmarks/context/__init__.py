"""The context classifier and its prior."""
