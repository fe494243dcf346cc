"""The engines, none of which imports another, and the table of methods."""
