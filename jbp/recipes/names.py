"""The built-in tasks and rules by name. `jbp --help` lists them, so this module must load without JAX."""

GATES = ("xor", "and", "or")
TASKS = (
    *GATES, "parity", "encoder", "symmetry", "t-and-c", "family-trees", "two-spirals", "two-gaussians",
    "digits", "shift-register", "temporal-xor", "letters",
)  # fmt: skip
SIZED = ("parity", "encoder", "symmetry", "shift-register")
RULES = (
    "momentum", "delta", "adam", "bounded-momentum", "rprop", "quickprop", "delta-bar-delta",
    "conjugate-gradient", "lbfgs", "perceptron",
)  # fmt: skip
