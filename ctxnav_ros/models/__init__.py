"""The trained models, each with its card, and the code that opens them."""
