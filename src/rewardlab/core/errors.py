"""The one error that is the user's to mend."""


class InputError(ValueError):
    """Bad input. The message names the cause and the fix, so the command line shows no traceback.

    Raise it from your own environment or agent to get the same treatment.

    Example:
        >>> try:
        ...     rl.QLearning(alpha=2)
        ... except rl.InputError as error:
        ...     print(error)
        agent.alpha=2 is not allowed: it should be less than or equal to 1.
    """
