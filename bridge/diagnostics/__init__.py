"""ArviZ's R-hat, ESS and MCSE, on arrays of draws."""
