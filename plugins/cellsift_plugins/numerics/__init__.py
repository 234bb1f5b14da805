"""Plain array functions that the built-in stages share. Private to them.

These modules import SciPy and numba freely. Stages import them inside `run`, so that listing and
validating stages stays quick.
"""
