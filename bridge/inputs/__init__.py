"""The one reading of a user's table: what its cells, columns, cases, sequences and times mean."""
