"""Metrics, calibration and reports. Imports no Ray."""
