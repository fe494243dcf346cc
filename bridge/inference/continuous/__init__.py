"""Every method on Gaussian fields and densities."""
