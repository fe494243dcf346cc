"""One file per format, and the table that lists the formats."""
