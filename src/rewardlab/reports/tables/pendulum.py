"""What the Pendulum study published, beside our results."""

from rewardlab.reports.comparison import Cell

_REMARKS = {"q_learning": "default", "q_published": "tuned; looked worse"}


def pendulum_columns(cells: list[Cell]) -> tuple[dict[str, list[str]], list[str]]:
    labels = [cell.record.labels for cell in cells]
    entries = [_REMARKS.get(own["agent"], "") if own["env"] == "pendulum" else "" for own in labels]
    note = (
        "Published: a keras-rl and Optuna tutorial on Q-learning for Pendulum. It gives no returns, only its "
        "best parameters (split_num 10, α 0.4762, γ 0.8901, tuned at ε 0.001) and the remark that the agent "
        "looked worse than the default when it was retrained once with them."
    )
    return {"published": entries}, [note]
