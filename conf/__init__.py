"""The Hydra configs, shipped as `rewardlab.conf`."""
