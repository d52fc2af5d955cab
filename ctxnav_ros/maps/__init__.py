"""What is known of an area beforehand: buildings, aerial photos, places and contexts."""
