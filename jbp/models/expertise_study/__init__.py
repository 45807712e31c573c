"""Why experts on one category learn another sooner."""
