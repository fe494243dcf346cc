"""Answers, one file per method, and the table that lists the methods."""
