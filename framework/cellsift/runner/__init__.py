"""Executing a recipe."""
