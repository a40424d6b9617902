"""Components of the `benchmarks.scale` load test."""
