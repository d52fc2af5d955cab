"""The sky and scene cameras."""
