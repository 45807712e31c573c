"""The "kernel" back end: a small compiler from one member's jaxpr to machine code, through LLVM."""
