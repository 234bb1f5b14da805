"""Comparing methods against known labels."""
