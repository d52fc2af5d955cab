"""What an upward camera says about the sky."""
