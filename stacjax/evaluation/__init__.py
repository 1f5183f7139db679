"""Scores, the baselines that they stand beside, and the report."""
