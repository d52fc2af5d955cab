"""The localizer's error, bound and endurance."""
