"""What the decoder benchmarks share: their inputs, their peer and their floors."""
