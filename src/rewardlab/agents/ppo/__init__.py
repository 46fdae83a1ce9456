"""PPO, with several seeds stacked on a leading axis and nothing shared between them."""
