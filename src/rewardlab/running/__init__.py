"""Taking jobs through workers: training, checkpoints and evaluation."""
