"""Answers, the verbs, and the table of methods. The methods themselves are in the folders."""
