"""Building models: GeoJSON, KML and OpenStreetMap."""
