"""What engines return, and ArviZ's diagnostics of draws."""
