"""What a finished job leaves behind. Tables, reports and W&B runs all derive from these records."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Protocol

import numpy as np

from rewardlab.core.readings import Input
from rewardlab.designs.design import Direction
from rewardlab.store.comparing import env_class, is_score, needs_replays, task_key
from rewardlab.store.first_release import is_first, material, trained_before
from rewardlab.store.migrations import FORMAT

Status = Literal["finished", "partial", "pruned", "failed"]
"""A partial seed was interrupted; it is evaluated as it stood, and resumes when the command runs again."""


@dataclass
class SeedResult:
    """One seed of a `JobRecord`: how far it trained, its curves, and its evaluation."""

    seed: int
    status: Status
    steps: int = 0
    metrics: dict[str, float] = field(default_factory=dict)
    """The evaluation, as in the columns of results.csv; empty for pruned and failed seeds. All are finite."""
    curve: dict[str, list[float]] = field(default_factory=dict)
    """`steps`, and means over the training episodes that ended since the point before: `return`,
    `return_with_bonus`, `episode_length`, any terms, and `score` if training shows it. Stretches in which
    none ended have no point."""
    progress: dict[str, list[float]] = field(default_factory=dict)
    """`steps`, and the `score` of a short evaluation there, if the curve has none or a target is set."""
    details: dict[str, Any] = field(default_factory=dict)
    """What the environment's `metrics` gave besides numbers."""
    error: str | None = None
    episodes: int | None = None
    """How many evaluation episodes it was given; None for the environment's default."""
    diagnostics: dict[str, list[Any]] = field(default_factory=dict)
    """`steps`, and the learner's own figures there, such as `kl`; None where it had none."""

    @property
    def is_finished(self) -> bool:
        return self.status == "finished"

    @property
    def is_settled(self) -> bool:
        """Whether it is never trained again."""
        return self.status in ("finished", "pruned")

    def reach(self) -> tuple[bool, int, bool, int]:
        """Greater for a later result of the same seed."""
        is_evaluated = bool(self.metrics or self.error)
        return self.is_settled, 0 if self.is_settled else self.steps, is_evaluated, self.episodes or 0

    def latest_score(self) -> float | None:
        """Of its evaluation or, until it has one, of its curve."""
        _, scores = self.series("score")
        return self.metrics.get("score", scores[-1] if scores else None)

    def timed(self, target: float | None, direction: Direction) -> dict[str, float]:
        """Its metrics with `steps_to_target`, which counts the environment's steps and not the agent's."""
        metrics = {name: value for name, value in self.metrics.items() if name != "steps_to_target"}
        if target is None or not metrics:
            return metrics
        for steps, score in zip(*self.series("score"), strict=True):
            if score >= target if direction == "maximize" else score <= target:
                own_steps = self.curve.get("env_steps")
                ratio = sum(own_steps) / sum(self.curve["episode_length"]) if own_steps else 1
                return metrics | {"steps_to_target": round(steps * ratio)}
        return metrics

    def curve_names(self) -> list[str]:
        return [name for name in self.curve | self.progress | self.diagnostics if name != "steps"]

    def series(self, name: str) -> tuple[list[float], list[float]]:
        """The steps and the values of one curve; empty if there is none."""
        source = self.progress if name in self.progress else self.curve
        if name in source:
            return source["steps"], source[name]
        points = zip(self.diagnostics.get("steps", ()), self.diagnostics.get(name, ()), strict=False)
        known = {steps: value for steps, value in points if value is not None}
        return list(known), list(known.values())

    def points(self) -> list[dict[str, float]]:
        """The rows of curves.csv."""
        rows: dict[float, dict[str, float]] = {}
        for source in (self.curve, self.progress):
            for point in zip(*source.values(), strict=True):
                row = dict(zip(source, point, strict=True))
                rows[row["steps"]] = rows.get(row["steps"], {}) | row
        for point in zip(*self.diagnostics.values(), strict=True):
            row = dict(zip(self.diagnostics, point, strict=True))
            if row["steps"] in rows:
                rows[row["steps"]] |= {name: value for name, value in row.items() if value is not None}
        return [rows[steps] for steps in sorted(rows)]


@dataclass
class JobRecord:
    """One job of some `Results`: a cell, a trial or a check, with a `SeedResult` for each of its `seeds`."""

    number: int
    """Its folder under jobs/, and in a search its trial's number."""
    role: Literal["cell", "trial", "check"]
    """A cell of a run or grid, a trial of a search, or a search's check on unseen seeds."""
    swept: dict[str, Any]
    """The swept parameters' values. In a search's checks, empty for the untuned config."""
    labels: dict[str, str]
    """`env`, `agent`, and what else names the environment."""
    config: dict[str, Any]
    """`Job.to_config()`."""
    seeds: list[SeedResult]
    reference: dict[str, float] = field(default_factory=dict)
    """What holds for every seed: `Env.reference()`."""
    audit: dict[str, Any] | None = None
    """The fields of the environment's audit, where that is cheap."""
    seconds: float = 0.0
    """Time spent in workers."""

    @property
    def status(self) -> Status:
        """The worst of the seeds'."""
        order: tuple[Status, ...] = ("partial", "failed", "pruned", "finished")
        return next(status for status in order if any(seed.status == status for seed in self.seeds))

    @property
    def has_failures(self) -> bool:
        return any(seed.status == "failed" for seed in self.seeds)

    def with_results(self, results: Iterable[SeedResult]) -> "JobRecord":
        """A copy with these seeds, whose config names the first of them and their number."""
        seeds = sorted(results, key=lambda result: result.seed)
        return replace(self, seeds=seeds, config=self.config | {"seed": seeds[0].seed, "seeds": len(seeds)})

    def directed(self, direction: Direction | None) -> "JobRecord":
        """As it stands when its score has that direction. An audit for the other one is left out."""
        if direction in (None, self.config.get("direction") or "maximize"):
            return self
        assert direction
        seeds = [
            replace(seed, metrics=seed.timed(self.config.get("target"), direction)) for seed in self.seeds
        ]
        audit = self.audit if env_class(self.config).has_own_audit() else None
        return replace(self, config=self.config | {"direction": direction}, seeds=seeds, audit=audit)

    def as_cell(self, swept: dict[str, Any]) -> "JobRecord":
        """A copy at its place in a grid, which may have gained axes since the job was trained."""
        if "design" not in swept or swept["design"] in (None, self.swept.get("design")):
            return replace(self, swept=swept)
        design = {"design": str(swept["design"])}
        return replace(self, swept=swept, labels=self.labels | design, config=self.config | design)

    def metric(self, name: str) -> list[float]:
        """One result of each seed.

        Args:
            name: A column of results.csv that evaluation fills, such as `score` or `episode_length`.

        Returns:
            Its values, in the order of the seeds, less those seeds that have none.
        """
        return [seed.metrics[name] for seed in self.seeds if name in seed.metrics]

    def series(self, name: str) -> list[tuple[list[float], list[float]]]:
        """Of the seeds that have that curve."""
        return [series for seed in self.seeds if (series := seed.series(name))[0]]

    def curves_at(self, name: str, steps: Any) -> np.ndarray:
        """[seeds that have the curve, steps], with NaN beyond a seed's first and last point."""
        return np.array([np.interp(steps, *series, np.nan, np.nan) for series in self.series(name)])

    def rows(self) -> list[dict[str, Any]]:
        """The job's rows of results.csv."""
        role = {} if self.role == "cell" else {"role": self.role}
        rows = []
        for seed in self.seeds:
            row = self.labels | {key: value for key, value in self.swept.items() if key not in self.labels}
            row |= (
                {"seed": seed.seed, "steps": seed.steps, "score": None, "return_mean": None}
                | seed.metrics
                | self.reference
            )
            if self.audit and seed.metrics:
                row |= env_class(self.config).audit_columns(self.audit, seed.metrics)
            rows.append(row | {"status": seed.status, "job": self.number} | role)
        return rows

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "JobRecord":
        seeds = [SeedResult(**seed) for seed in fields.pop("seeds")]
        return cls(**fields, seeds=seeds)


class Observer(Protocol):
    """Hears of each job that is trained, in the thread that drives it."""

    def started(self, number: int, job: Mapping[str, Any]) -> None: ...

    def ended(self, record: JobRecord) -> None: ...


@dataclass
class Trial:
    """One point of a `Search`. Its seeds are in the record with the same number."""

    number: int
    state: str
    """Optuna's name for it: COMPLETE, PRUNED, FAIL, or RUNNING if it was interrupted."""
    value: float | None
    params: dict[str, Any]


@dataclass
class Search:
    """A tuning study, as it stood when its folder was last written."""

    objective: str
    """The metric whose mean over seeds is a trial's value."""
    direction: Direction
    wanted: int
    """How many trials were asked for."""
    log_scaled: list[str]
    """The parameters searched on a log scale."""
    trials: list[Trial]
    checked: dict[str, int | Literal["plain"] | None] = field(default_factory=dict)
    """From each check's job number, as text, to the trial that it repeats.

    None is the untuned config, and `plain` the same with the environment's own reward.
    """
    winner: int | None = None
    """The number of the check that scored best on the unseen seeds, which may be the untuned one."""
    command: str | None = None
    """Trains the winner on the unseen seeds again."""
    intervals: dict[str, tuple[float, float]] = field(default_factory=dict)
    """Of the numeric parameters."""
    refuted: int = 0
    """How many points the audit turned away."""

    def name_of(self, job: int) -> str:
        """Of a trial, or of what a check repeats."""
        trial = self.checked.get(str(job), job)
        return f"trial {trial}" if isinstance(trial, int) else trial or "untuned"


@dataclass
class Diagnosis:
    """Whose fault it is that a cell scores worse than a rival, judged by the cell's own reward."""

    job: int
    rival: int
    finding: Literal["reward", "discount", "learner", "unknown"]
    scores: tuple[float, float]
    """Of the cell's own policies and of the rival's, as means over their seeds. Likewise the next two."""
    returns: tuple[float, float]
    """Under the cell's reward, less its potentials."""
    discounted_returns: tuple[float, float]
    term: str | None = None
    """The one that pays most for the difference, if the reward is at fault."""
    exploit: list[str] = field(default_factory=list)
    """Files in the job's folder that show an episode of it."""


@dataclass
class Rounds:
    """How seeds=auto adds seeds and spends its error rate. Verdicts follow from this and the records."""

    first_seed: int
    sizes: list[int]
    """How many seeds an undecided cell has after each round."""
    shares: list[float]
    """Each round's share of the error rate."""
    most: int | None
    """The seeds that the last command allowed a cell; None if it asked for a fixed number."""


@dataclass
class Origin:
    """What a record brings along from its folder, when several folders are compared."""

    rounds: Rounds | None
    digests: dict[str, str]
    """Of the code and data that scored it, where the folders differ in them."""
    rules: str = ""
    """As `Results.rules_of` gives them."""


@dataclass
class Results:
    """All that a folder holds, as `run`, `sweep`, `tune` and `load_results` return it.

    Attributes:
        records: A `JobRecord` for each cell, trial and check.
        search: The trials and the winner, if it is a search.
        diagnoses: For a grid's worse cells, whether the reward or the learner is at fault.

    Example:
        >>> job = rl.Job(env=rl.Pendulum(), agent=rl.QLearning(), seeds=2, steps=400, episodes=2)
        >>> quiet = {"launcher": rl.this_process, "wandb": {"mode": "disabled"}}
        >>> results = rl.run(job, **quiet)
        >>> (record,) = results.records
        >>> results.complete, record.status, record.metric("episode_length")
        (True, 'finished', [200.0, 200.0])
        >>> record.seeds[0].metrics["score"] == results.rows()[0]["score"]
        True
    """

    kind: Literal["run", "grid", "search", "audit", "repair", "play", "compare"]
    id: str
    """Unique to the folder, and the same when it is resumed."""
    command: str
    """The last command on it, which resumes it; empty if that was a call from Python."""
    experiment: str | None
    axes: list[str]
    """The keys of each record's `swept`."""
    planned: int
    """How many cells or trials were asked for; an interrupted sweep has fewer records."""
    created: str
    versions: dict[str, str]
    objective: str | None = None
    """What a grid's cells are ranked by, if not by the environment's own score."""
    direction: Direction = "maximize"
    """Of the objective."""
    score_direction: Direction | None = None
    """Of the score; None if nothing has named one."""
    baseline: Any = None
    """A swept value, a cell's name, or keys with their values; None for the first cell."""
    rounds: Rounds | None = None
    """If seeds=auto has added seeds to it."""
    first_format: int = FORMAT
    """The format in which the folder was begun."""
    changes: list[str] = field(default_factory=list)
    """How the seeds that a later release finished were trained differently from the others."""
    first_jobs: list[int] | None = None
    """With `changes`, the jobs that the first release had begun; None if that is not known."""
    inputs: dict[str, Input] = field(default_factory=dict)
    """The files and environment variables that the user's code has read."""
    replays: dict[str, str] = field(default_factory=dict)
    """From a cell's `task_key` to that of the first cell whose other arguments gave the same scores."""
    earlier_commands: list[str] = field(default_factory=list)
    """The other commands that it has grown by."""
    records: list[JobRecord] = field(default_factory=list)
    search: Search | None = None
    diagnoses: list[Diagnosis] = field(default_factory=list)
    origins: dict[int, Origin] = field(default_factory=dict)
    """By the record's number, if the records are of several folders."""

    def __post_init__(self) -> None:
        if isinstance(self.rounds, dict):  # as run.json has them
            self.rounds = Rounds(**self.rounds)

    @property
    def rounds_in_force(self) -> Rounds | None:
        """None once a fixed number of seeds has taken every cell past them: no score chose that number."""
        if self.rounds is None:
            return None
        fewest, last = min((len(record.seeds) for record in self.records), default=0), self.rounds.sizes[-1]
        return None if fewest > last or (fewest == last and self.rounds.most is None) else self.rounds

    @property
    def complete(self) -> bool:
        """False if the command was interrupted, and has more to do when it is run again."""
        checks = len(self.search.checked) if self.search else 0
        finished = {record.role for record in self.records if record.status == "finished"}
        has_winner = self.search is not None and self.search.winner is not None
        unchecked = ("trial" in finished and not checks) or ("check" in finished and not has_winner)
        ended = sum(record.status != "partial" for record in self.records)
        return ended == self.planned + checks and not unchecked

    @property
    def needs_replays(self) -> bool:
        return needs_replays([record.config for record in self.records if record.role != "trial"])

    @property
    def lacks_replays(self) -> bool:
        keys = (task_key(record.config) for record in self.records if record.role != "trial")
        return self.needs_replays and not all(key in self.replays for key in keys)

    def rules_of(self, record: JobRecord) -> str:
        """In words, if the folder spans a change in training or scoring, and the record began before it."""
        changes = material(self.changes)
        if changes and is_first(record.config):
            return trained_before(changes)
        if changes and (self.first_jobs is None or record.number in self.first_jobs):
            job = f"job {record.number} of the run {self.id}"
            return f"release 0.1.0 began {job}, and since then {'; '.join(changes)}"
        return ""

    def directed(self, direction: Direction | None) -> "Results":
        """The same results, where the score has that direction."""
        if direction is None:
            return self
        by_score = all(is_score(self.objective or "score", record.config) for record in self.records)
        return replace(
            self,
            direction=direction if by_score else self.direction,
            score_direction=direction,
            records=[record.directed(direction) for record in self.records],
            diagnoses=self.diagnoses if direction == (self.score_direction or "maximize") else [],
        )

    def rows(self) -> list[dict[str, Any]]:
        """The rows of results.csv."""
        return [row for record in self.records for row in record.rows()]
