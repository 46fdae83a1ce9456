# @package _global_
env:
  wrappers:
    - "hints:Repeat": {times: 4}
steps: 25000 # of the agent, and so as many of the environment as the others get
