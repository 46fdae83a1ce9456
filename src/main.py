"""`python -m src.main` in a checkout is the same program as `rewardlab`."""

from rewardlab.cli.main import main

if __name__ == "__main__":
    main()
