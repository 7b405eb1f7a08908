"""Benchmarks against peers and floors."""
