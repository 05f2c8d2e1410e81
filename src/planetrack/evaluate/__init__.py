"""Scoring trackers on benchmarks: data set layouts, metrics, tables and plots."""

# The published methods never look ahead, so by default neither do ours.
DEFAULT_MODE = "causal"
# The name of the row that takes the best tracker on each sequence.
ORACLE = "oracle"
