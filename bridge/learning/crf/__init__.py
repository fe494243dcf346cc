"""Training chain CRFs."""
