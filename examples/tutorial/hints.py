def progress(step):
    """The metres that this step gained towards the table."""
    return max(step.next_observation - step.observation, 0)
