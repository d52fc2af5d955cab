"""What the nodes publish beside their stages' own results."""
