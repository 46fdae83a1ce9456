def position(observation):
    return observation
