"""The settings of SAC. The defaults are the `sac` preset."""

from rewardlab.agents.replay.settings import ReplaySettings
from rewardlab.core.settings import Count, Positive


class SACSettings(ReplaySettings):
    name: str = "sac"
    gradient_steps: Count = 32
    temperature: Positive = 0.1
    """α at the start. It adapts to keep the policy's entropy near `target_entropy`."""
    target_entropy: float = -1
    """For each dimension of the action, in units where the bounds are ±1."""
