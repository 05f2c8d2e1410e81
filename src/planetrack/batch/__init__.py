"""Tracking and exporting a list of shots."""
