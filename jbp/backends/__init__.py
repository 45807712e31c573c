"""Back ends map a pure function of one subject over many. They know nothing of networks."""
