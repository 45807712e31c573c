"""A run: its state and history, its scores and predictions, and its file."""
