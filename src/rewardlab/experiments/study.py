"""The Optuna study of a sweep. Only the driver talks to it, so no worker needs its storage."""

import copy
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import optuna
import sqlalchemy

from rewardlab.errors import InputError
from rewardlab.experiments.records import JobRecord, Results
from rewardlab.experiments.tuning import Tuning


def open_study(folder: Path, results: Results, tuning: Tuning) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)
    local = sqlalchemy.URL.create("sqlite", database=str((folder / "study.db").absolute()))
    try:
        study = optuna.create_study(
            storage=tuning.storage or local.render_as_string(),
            study_name=tuning.study_name or f"rewardlab-{results.id}",
            direction=tuning.direction,
            pruner=copy.deepcopy(tuning.pruner),
            load_if_exists=True,
        )
    except Exception as error:
        where = f"hydra.sweeper.storage={tuning.storage}" if tuning.storage else folder / "study.db"
        raise InputError(
            f"{where} cannot be opened: {str(error.__cause__ or error).splitlines()[0]}"
        ) from None
    if study.user_attrs.get("rewardlab") != results.id:
        if study.user_attrs or study.get_trials(deepcopy=False):
            raise InputError(
                f"hydra.sweeper.study_name={study.study_name} belongs to another sweep. Choose another."
            )
        study.set_user_attr("rewardlab", results.id)
    return study


def value_of(record: JobRecord, objective: str) -> float:
    scores = record.metric(objective)
    return sum(scores) / len(scores)


def add_grid(
    study: optuna.Study, records: Sequence[JobRecord], axes: dict[str, list[Any]], objective: str
) -> None:
    """Enter the finished cells, so that optuna-dashboard shows a grid too."""
    known = {trial.user_attrs["job"] for trial in study.get_trials(deepcopy=False)}
    choices: dict[str, Any] = {
        key: optuna.distributions.CategoricalDistribution(v) for key, v in axes.items()
    }
    study.add_trials(
        optuna.create_trial(
            params=record.swept,
            distributions=choices,
            value=value_of(record, objective),
            user_attrs={"job": record.number},
        )
        for record in records
        if record.status == "finished" and record.number not in known
    )
