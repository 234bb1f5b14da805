"""The contract between the runner and stages."""
