app_name: rewardlab
header: ""
footer: ""
template: |
  rewardlab: does this reward, state or action design work, or was that seed lucky?

  It trains many seeds at once, gives intervals, checks tuning on unseen seeds, and works out
  exactly what a perfect learner would do. In a checkout, `python -m src.main` is the same program.

  Examples
    rewardlab env=knapsack bonus=2 -m                       a table over the state ranges
    rewardlab env=knapsack env.file=items.csv               your own instance
    rewardlab env=gym env.id=Acrobot-v1 agent=ppo seeds=8   any Gymnasium environment
    rewardlab env=cartpole bonus=0,hints:upright -m         a reward idea of your own, in hints.py
    rewardlab env=pendulum agent.alpha=0.1,0.5 -m           a grid
    rewardlab env=pendulum 'agent.alpha=interval(0,1)' -m   a search, with pruning
    rewardlab experiment=knapsack_single -m                 a published table
    rewardlab task=audit env=knapsack -m                    what a perfect learner would do
    rewardlab task=audit env=gym env.id=FrozenLake-v1       the same for any finite environment
    rewardlab task=repair env=gym env.id=ID bonus=NAME      the nearest sound weights, as bonus.yaml
    rewardlab task=play checkpoint=FOLDER                   score and show a saved policy
    rewardlab task=report out=FOLDER                        write report.html again
    rewardlab task=compare 'runs=[A,B]'                     judge the cells of several folders

  Groups, chosen as group=option
    env=          ${options:env}
    agent=        ${options:agent}
    bonus=        ${options:bonus}, or module:function
    design=       ${options:design}
    state_range=  ${options:state_range}
    experiment=   ${options:experiment}

  Common keys
    seeds=N seed=K steps=S   train seeds K to K+N-1 for S steps each
    seeds=auto max_seeds=N   in a grid, add seeds until each cell is better or worse, or has N (20)
    baseline=VALUE           the cell that the others are compared with; by default the first
    out=FOLDER               where results go; the same folder resumes, or gains seeds, cells or trials
    score= target=           what counts (return, sum.KEY, last.KEY, module:function); a score to time
    trials=N                 the size of a search
    env.KEY= agent.KEY=      the options of the chosen environment and agent
    wandb.mode=              offline, online or disabled; by default W&B's own setting, else offline

  Flags
    -m                       sweep
    --cfg job                show every key and its value, and do nothing
    --config-dir FOLDER      add your own YAML files
    --hydra-help             Hydra's other flags
