"""Analyses of stored runs: of one cohort, or of two atlases side by side."""
