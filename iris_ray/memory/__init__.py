"""Packed blocks of candidate features, their index and their store. Imports neither torch nor Ray."""
