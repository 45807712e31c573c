"""The CPU back end, which compiles a whole training loop into one vectorised kernel where it can."""
