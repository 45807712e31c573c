"""`jbp check` and `jbp merge`."""
