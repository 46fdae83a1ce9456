"""The one error that is the user's to mend, and those that a run mends itself."""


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


class TermsNeedPython(Exception):
    """A design's compiled terms cannot give Python's numbers. It passes from a worker as it is."""


class TableRefuted(Exception):
    """A real episode that a table cannot explain. It passes from a worker to the driver as it is."""

    def __init__(self, reason: str, environments: list[str], origins: dict[str, list[str]]) -> None:
        """`environments` name the table in a run's folder, and `origins` in the cache."""
        super().__init__(reason, environments, origins)
        self.reason, self.environments, self.origins = reason, environments, origins
