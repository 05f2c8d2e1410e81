"""Scoring trackers on benchmarks: their layouts, the runs, the figures and the reports."""
