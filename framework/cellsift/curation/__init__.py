"""Editing a stored run."""
