"""The iris-ray command."""
