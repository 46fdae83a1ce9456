"""The one error that is the user's to mend."""


class InputError(ValueError):
    """Bad input. The message names the cause and the fix, so the command line shows no traceback."""
