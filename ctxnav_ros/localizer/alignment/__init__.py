"""Finds the heading, the attitude and the IMU's mounting."""
