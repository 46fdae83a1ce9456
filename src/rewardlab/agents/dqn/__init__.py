"""Double DQN with n-step returns."""
