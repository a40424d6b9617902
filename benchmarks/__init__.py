"""Speed and accuracy benchmarks. See docs/benchmarks.md for results and commands."""
