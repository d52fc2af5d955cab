"""Monte Carlo localization of a downward camera against an orthophoto."""
