"""Side-by-side measurements against the peers. Run `python -m benchmarks`."""
