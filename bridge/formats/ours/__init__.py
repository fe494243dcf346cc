"""Our own format: one structure, as YAML or as JSON. docs/model-format.md specifies it."""
