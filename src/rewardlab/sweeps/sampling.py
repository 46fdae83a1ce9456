"""Optuna's samplers, arranged so that a resumed study goes on as an unbroken one."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import BaseGASampler, BaseSampler, GPSampler, QMCSampler, RandomSampler, TPESampler
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from rewardlab.core.errors import InputError
from rewardlab.core.extras import require
from rewardlab.sweeps.tuning import Tuning

Space = dict[str, BaseDistribution]
MOST_REFUTED, _MOST_PROPOSED = 2_000, 20
"""For one trial. After so many of the sampler's own points, the rest are drawn uniformly."""


def make_sampler(tuning: Tuning, seed: int) -> BaseSampler:
    if tuning.sampler is None:
        return TPESampler(seed=seed, multivariate=False, constant_liar=False)  # as hydra/sweeper/sampler=tpe
    try:
        sampler = tuning.sampler(seed=seed)
    except (TypeError, ValueError) as error:
        raise InputError(f"hydra.sweeper.sampler cannot be made: {error}") from None
    if isinstance(sampler, GPSampler):  # Optuna would find out only after its random trials
        require("torch", "hydra/sweeper/sampler=gp")
    return sampler


def suggest(trial: optuna.Trial, key: str, kind: BaseDistribution) -> None:
    if isinstance(kind, FloatDistribution):
        trial.suggest_float(key, kind.low, kind.high, step=kind.step, log=kind.log)
    elif isinstance(kind, IntDistribution):
        trial.suggest_int(key, kind.low, kind.high, step=kind.step, log=kind.log)
    else:
        assert isinstance(kind, CategoricalDistribution)
        trial.suggest_categorical(key, kind.choices)


class ResumableSampler(BaseSampler):
    """Makes a sampler for each trial, seeded by its number, so that no state lives outside the study."""

    def __init__(self, study: optuna.Study, space: Mapping[str, BaseDistribution], tuning: Tuning) -> None:
        self.study, self.space, self.tuning = study, dict(space), tuning
        self.sampler = self.first = make_sampler(tuning, tuning.sampler_seed)
        self.sequences: dict[str, tuple[optuna.Study, list[dict[str, Any]]]] = {}
        self.passes: Callable[[Mapping[str, Any]], bool] | None = None
        """If set, points are drawn until one passes."""
        self.refuted = 0
        """How many did not, for the latest trial."""

    def before_trial(self, study: optuna.Study, trial: FrozenTrial) -> None:
        self.seed = int(np.random.SeedSequence([self.tuning.sampler_seed, trial.number]).generate_state(1)[0])
        self.sampler = make_sampler(self.tuning, self.seed)
        if isinstance(self.sampler, BaseGASampler):
            # Parents are drawn once and stored, so those draws must not shift the trial's own.
            twin: Any = make_sampler(self.tuning, self.seed // 2)
            twin.get_parent_population(study, twin.get_trial_generation(study, trial))
        self.sampler.before_trial(study, trial)

    def infer_relative_search_space(self, study: optuna.Study, trial: FrozenTrial) -> Space:
        inferred = self.sampler.infer_relative_search_space(study, trial)
        # Left to infer the space, QMC would spend its first trial outside the sequence.
        self.inferred = self.space | inferred if isinstance(self.sampler, QMCSampler) else inferred
        return self.space | self.inferred if self.passes else self.inferred

    def sample_relative(self, study: optuna.Study, trial: FrozenTrial, search_space: Space) -> dict[str, Any]:
        params, self.refuted = self._proposal(study, trial, self.inferred), 0
        if not self.passes:
            return params
        sampler, anywhere = self.sampler, RandomSampler(self.seed)
        free = {name: kind for name, kind in self.space.items() if name not in trial.params}
        while self.refuted < MOST_REFUTED:
            for name, kind in free.items():
                if name not in params:
                    params[name] = (anywhere if kind.single() else sampler).sample_independent(
                        study, trial, name, kind
                    )
            if self.passes(params | trial.params):
                return params
            self.refuted += 1
            params, sampler = {}, sampler if self.refuted < _MOST_PROPOSED else anywhere
        raise InputError(
            f"The audit refuted {MOST_REFUTED:,} points in a row: none has a sound reward. task=repair finds "
            "sound weights to search around, and hydra.sweeper.sound_only=false trains unsound ones too."
        )

    def _proposal(self, study: optuna.Study, trial: FrozenTrial, search_space: Space) -> dict[str, Any]:
        if isinstance(self.sampler, QMCSampler):
            params = self._point_of_sequence(trial, search_space)
        elif isinstance(self.sampler, GPSampler):
            imputed = _imputed(self.study)
            params = self.sampler.sample_relative(imputed, imputed.trials[trial.number], search_space)
        else:
            params = self.sampler.sample_relative(study, trial, search_space)
        # A trial that was cut off between two parameters repeats the draws that it had made.
        for name, distribution in trial.distributions.items():
            if name not in params and not distribution.single():
                self.sampler.sample_independent(study, trial, name, distribution)
        return params

    def sample_independent(
        self, study: optuna.Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        return self.sampler.sample_independent(study, trial, param_name, param_distribution)

    def after_trial(
        self, study: optuna.Study, trial: FrozenTrial, state: TrialState, values: Sequence[float] | None
    ) -> None:
        self.sampler.after_trial(study, trial, state, values)

    def _point_of_sequence(self, trial: FrozenTrial, space: Space) -> dict[str, Any]:
        """Trial n takes point n of one sequence. QMC counts the points that it has given in a study."""
        if repr(space) not in self.sequences:
            self.sequences[repr(space)] = optuna.create_study(), []
        counter, points = self.sequences[repr(space)]
        while len(points) <= trial.number:
            points.append(self.first.sample_relative(counter, trial, space))
        return points[trial.number]


def _imputed(study: optuna.Study) -> optuna.Study:
    """A copy in which pruned and failed trials have the worst value so far.

    A Gaussian process is fitted to complete trials only, and would propose any other point again.
    """
    trials, copy = study.get_trials(), optuna.create_study(direction=study.direction)
    values = [trial.values[0] for trial in trials if trial.state == TrialState.COMPLETE]
    worst = (min if study.direction == StudyDirection.MAXIMIZE else max)(values, default=0.0)
    for trial in trials:
        if trial.state in (TrialState.PRUNED, TrialState.FAIL):
            trial.state, trial.value = TrialState.COMPLETE, worst
    copy.add_trials(trials)
    return copy
