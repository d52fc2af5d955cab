"""The logs of Android's GnssLogger."""
