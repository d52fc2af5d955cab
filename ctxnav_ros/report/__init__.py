"""report.html, and the summary that it shares with the terminal."""
