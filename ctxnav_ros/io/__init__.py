"""One small adapter per format."""
