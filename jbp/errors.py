"""The error for a user's mistake, as against a fault in jbp."""


class InputError(ValueError):
    """A setting, file or pattern that jbp cannot use. The message names the cause.

    The commands print it as one line. Any other error is a fault in jbp, and keeps its traceback.
    """
