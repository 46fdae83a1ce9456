defaults:
  - _self_
  - bonus: null
  - state_range: null
  - agent: ppo # each env names its own default
  - env: knapsack
  - experiment: null
  - design: null
  - override hydra/sweeper: rewardlab
  - override hydra/launcher: joblib
  - override hydra/help: rewardlab
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

task: train # train, play, audit, repair, report or compare
out: null # a new folder under outputs/; on one that has results, only what is missing is done

seeds: 10 # or auto: in a grid, add seeds in rounds to the undecided cells
max_seeds: null # the most that seeds=auto gives a cell; null is 20
seed: 0 # the first seed
steps: null # environment steps for each seed; null leaves this and the next two to the env
episodes: null # evaluation episodes for each seed
greedy: null # evaluate the likeliest actions, and not sampled ones
score: null # return, sum.KEY, last.KEY or module:function; null leaves it to the env
direction: null # minimize if a lower score is better; null is maximize, or as the folder has it
target: null # a score; tables then tell how many steps it took to reach it
device: cpu
checkpoint_seconds: 15

baseline: null # the cell that the others are compared with, by a swept value or its name; null is the first
runs: [] # task=compare: the folders

hold: [] # task=repair: the terms whose weights must stay
margin: null # task=repair: how far inside the sound weights to go, as a share of their size; null is 0.02

trials: 20 # the size of a search
env_axes: {} # what -m sweeps when nothing else is swept

checkpoint: null # task=play: a run's folder, a job's folder or a policy file
show: 5 # task=play: episodes to show
window: false # task=play: show them in a window as well as in a GIF

wandb: # null: as W&B's own settings say, such as WANDB_MODE or ./wandb/settings
  mode: null # offline (if set nowhere), online or disabled
  project: null # rewardlab if set nowhere
  entity: null

hydra:
  output_subdir: null # the run saves its own config, without the storage URL
  run:
    dir: .
  sweep:
    dir: ${out}
