"""The saved run."""
