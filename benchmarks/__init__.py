"""Side-by-side timings against the peers. Start with `python -m benchmarks.run --help`."""
