"""The `ctxnav` command. Commands import their work when called, so that help is instant."""
