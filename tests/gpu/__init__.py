"""The GPU bundle: checks and benchmarks for a real device."""
