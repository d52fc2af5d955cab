"""The context classifier, and what each context decides."""
