"""The parts of the GNSS indicator, one per kind of evidence."""
