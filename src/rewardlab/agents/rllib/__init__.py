"""RLlib's PPO, without a cluster."""
