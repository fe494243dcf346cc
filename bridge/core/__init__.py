"""What every other folder uses: errors, options, names, limits, array types and progress."""
