"""Segments, pictures, requests and answers. Imports neither torch nor Ray."""
