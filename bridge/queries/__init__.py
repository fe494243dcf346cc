"""The verbs: each checks its arguments and hands a problem to an engine."""
