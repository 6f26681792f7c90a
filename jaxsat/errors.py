"""Errors that the command line reports in one line."""


class InputError(ValueError):
    """A catalogue, survey or setting is invalid. The message names the argument, its value and the fix."""


class ConvergenceError(RuntimeError):
    """The sampler cannot start or continue, for example because the posterior is not finite."""
