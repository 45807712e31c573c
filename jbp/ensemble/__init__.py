"""Many subjects at once: the training loop, its phases and its results."""
