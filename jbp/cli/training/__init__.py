"""`jbp train` and `jbp predict`."""
