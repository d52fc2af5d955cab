"""What each command costs."""
