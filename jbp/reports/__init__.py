"""Results as a folder: figures, tidy tables, a summary, and one HTML page that holds them all."""
