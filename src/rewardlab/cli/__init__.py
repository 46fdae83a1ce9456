"""The command line: everything that knows about Hydra, apart from `rewardlab.config`."""
