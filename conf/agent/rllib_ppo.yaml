_target_: rewardlab.RLlibPPO
