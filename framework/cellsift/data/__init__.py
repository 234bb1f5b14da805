"""Cells as stages see them, and how an input becomes that."""
