"""Shadow matching: which satellites a building model hides tells where the antenna is."""
