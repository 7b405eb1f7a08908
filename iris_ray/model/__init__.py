"""Backbones, the decision head and checkpoints. Imports no Ray."""
