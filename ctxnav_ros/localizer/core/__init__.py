"""The graph, which knows of no particular sensor."""
