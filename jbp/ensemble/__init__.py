"""Training an ensemble: its phases, its rounds of epochs and its checkpoints."""
