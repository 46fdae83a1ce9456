# One expert's reward. It holds that hunger with thirst is worse than hunger alone.
env_weight: 0
terms:
  hungry_thirsty: {info: hungry_thirsty, weight: -1}
  hungry: {info: hungry, weight: -0.05}
  thirsty: {info: thirsty, weight: -0.25}
  neither: {info: neither, weight: 1}
