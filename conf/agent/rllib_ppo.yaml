_target_: rewardlab.agents.rllib.settings.RLlibPPO
