"""Place recognition: a forward camera against a database of geotagged frames."""
