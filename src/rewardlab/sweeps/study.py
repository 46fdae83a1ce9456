"""The Optuna study of a sweep. Only the driver talks to it, so no worker needs its storage."""

import errno
import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import optuna
import sqlalchemy
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from rewardlab.core.errors import InputError
from rewardlab.store.records import JobRecord, Results
from rewardlab.sweeps.tuning import Tuning


class Study(optuna.Study):
    """Can take up a trial that an earlier process left running."""

    def __init__(self, name: str, storage: optuna.storages.RDBStorage, where: str) -> None:
        super().__init__(name, storage)
        self.storage, self.where = storage, where

    def resume(self, number: int) -> optuna.Trial:
        study_id = self.storage.get_study_id_from_name(self.study_name)
        return optuna.Trial(self, self.storage.get_trial_id_from_study_id_trial_number(study_id, number))


def quiet_optuna() -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.filterwarnings("ignore", category=optuna.exceptions.ExperimentalWarning)


@contextmanager
def storage_errors(where: str) -> Iterator[None]:
    """A database that fails, as on a full disk, is reported like any file that cannot be written."""
    try:
        yield
    except (optuna.exceptions.StorageInternalError, sqlalchemy.exc.DBAPIError) as error:
        raise OSError(errno.EIO, _reason(error), where) from None


def _origin(error: BaseException) -> BaseException:
    """The database's own error, which SQLAlchemy and Optuna wrap."""
    return _origin(error.__cause__) if error.__cause__ else error


def _reason(error: BaseException) -> str:
    return str(_origin(error)).partition("\n")[0]


def open_study(folder: Path, results: Results, tuning: Tuning) -> Study:
    quiet_optuna()
    local = sqlalchemy.URL.create("sqlite", database=str((folder / "study.db").absolute()))
    where = f"hydra.sweeper.storage={tuning.storage}" if tuning.storage else str(folder / "study.db")
    name = tuning.study_name or f"rewardlab-{results.id}"
    with storage_errors(where):
        try:
            storage = optuna.storages.RDBStorage(tuning.storage or local.render_as_string())
            optuna.create_study(
                storage=storage,
                study_name=name,
                direction=tuning.direction or "maximize",
                load_if_exists=True,
            )
        except Exception as error:
            code = getattr(_origin(error), "sqlite_errorcode", 0) & 0xFF  # without its extension
            if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
                raise
            raise InputError(f"{where} cannot be opened: {_reason(error)}") from None
        study = Study(name, storage, where)
        _claim(study, results)
    return study


def delete_study(folder: Path, results: Results, tuning: Tuning) -> None:
    study = open_study(folder, results, tuning)
    with storage_errors(study.where):
        optuna.delete_study(study_name=study.study_name, storage=study.storage)


def _claim(study: Study, results: Results) -> None:
    if study.user_attrs.get("rewardlab") != results.id:
        if study.user_attrs or study.get_trials(deepcopy=False):
            raise InputError(
                f"hydra.sweeper.study_name={study.study_name} belongs to another sweep. Choose another."
            )
        study.set_user_attr("rewardlab", results.id)


def value_of(record: JobRecord, objective: str) -> float:
    scores = record.metric(objective)
    if not scores:
        raise InputError(
            f"hydra.sweeper.objective={objective} is not among the results of job {record.number}."
        )
    return sum(scores) / len(scores)


def _axis(values: list[Any]) -> BaseDistribution:
    kinds = set(map(type, values))
    if not kinds <= {int, float} or not all(abs(value) < 2**53 for value in values):
        return CategoricalDistribution(list(dict.fromkeys(values)))
    return (IntDistribution if kinds == {int} else FloatDistribution)(min(values), max(values))


def show_grid(folder: Path, results: Results, tuning: Tuning) -> None:
    """Make the study hold the finished cells, so that optuna-dashboard shows a grid too."""
    study = open_study(folder, results, tuning)
    cells = {
        record.number: record
        for record in results.records
        if record.status == "finished" and record.metric(tuning.objective)
    }
    axes = {key: _axis([record.swept[key] for record in results.records]) for key in results.axes if cells}

    def is_current(trial: optuna.trial.FrozenTrial) -> bool:
        """Optuna changes neither a trial's value nor an axis's choices. A range of numbers may widen."""
        record = cells.get(trial.user_attrs["job"])
        if not record or (trial.params, trial.value) != (record.swept, value_of(record, tuning.objective)):
            return False
        return all(
            own == axes[key] if isinstance(own, CategoricalDistribution) else type(own) is type(axes[key])
            for key, own in trial.distributions.items()
        )

    with storage_errors(study.where):
        trials = study.get_trials(deepcopy=False)
        if not all(map(is_current, trials)):
            optuna.delete_study(study_name=study.study_name, storage=study.storage)
            study, trials = open_study(folder, results, tuning), []
        known = {trial.user_attrs["job"] for trial in trials}
        study.add_trials(
            optuna.create_trial(
                params=record.swept,
                distributions=axes,
                value=value_of(record, tuning.objective),
                user_attrs={"job": number},
            )
            for number, record in cells.items()
            if number not in known
        )
