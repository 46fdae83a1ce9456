"""What DQN and SAC share: settings, the replay buffer, and the loop that fills it and learns from it."""
