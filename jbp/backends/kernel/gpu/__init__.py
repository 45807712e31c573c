"""The kernel on an NVIDIA GPU: the same compiler, with a thread or a block of threads for each member."""
