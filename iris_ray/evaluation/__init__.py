"""Metrics. Imports no Ray."""
