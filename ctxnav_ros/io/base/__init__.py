"""A base station's files, read beside the rover's."""
