"""Context-aware GNSS localization for ground and air robots."""
