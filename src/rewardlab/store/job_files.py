"""The files under jobs/: each job's record, and what its groups of seeds leave on the way to it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from rewardlab.envs.problem import Problem
from rewardlab.store.checkpoints import delete_checkpoint
from rewardlab.store.files import read_json, write_json, write_yaml
from rewardlab.store.job import Job
from rewardlab.store.records import JobRecord, SeedResult


def job_folder(folder: Path, number: int) -> Path:
    return folder / "jobs" / str(number)


def job_numbers(folder: Path) -> list[int]:
    """Whatever else people leave there, such as `0 copy`, is not a job."""
    return sorted(
        int(path.name) for path in folder.glob("jobs/*") if re.fullmatch(r"0|[1-9][0-9]*", path.name)
    )


def save_record(folder: Path, record: JobRecord) -> None:
    job = job_folder(folder, record.number)
    write_yaml(job / "config.yaml", record.config)
    write_json(job / "record.json", asdict(record))


def load_record(folder: Path, number: int) -> JobRecord | None:
    path = job_folder(folder, number) / "record.json"
    return JobRecord.from_json(read_json(path) | {"number": number}) if path.exists() else None


class JobFiles:
    """One job's folder, as it stood when this was made. Another process may be writing to it."""

    def __init__(self, folder: Path, number: int) -> None:
        self.folder, self.number, self.path = folder, number, job_folder(folder, number)
        parts = []
        for path in self._work_files(".json"):  # first, since they go once the record has them
            with suppress(FileNotFoundError):
                parts.append(read_json(path))
        self.record = load_record(folder, number)
        self.results = {seed.seed: seed for seed in self.record.seeds} if self.record else {}
        """Each seed's furthest result."""
        for result in (SeedResult(**seed) for part in parts for seed in part["seeds"]):
            if result.seed not in self.results or result.reach() > self.results[result.seed].reach():
                self.results[result.seed] = result
        described = (JobRecord.from_json(part | {"number": number}) for part in parts if "config" in part)
        self._described = self.record or next(described, None)

    def as_it_stands(self) -> JobRecord | None:
        """The record, with whatever has been done since."""
        return self._described and self._described.with_results(self.results.values())

    def fitted(self, job: Job) -> Job:
        """The job, with as many evaluation episodes as all its finished seeds have had, if that is more."""
        had = min((_episodes(seed, job) for seed in self.results.values() if seed.is_finished), default=0)
        return job.replace(episodes=had) if had > job.evaluation_episodes else job

    def to_train(self, job: Job, problem: Problem | None = None) -> list[list[int]]:
        """The job's missing seeds in groups. Seeds that share a checkpoint stay together."""
        missing = {seed for seed in job.seed_numbers if not self.is_settled(seed)}
        begun = [group for group in self._work_files(".safetensors").values() if missing & {*group}]
        return sorted(begun + job.seed_groups(missing.difference(*begun), problem))

    def to_score(self, job: Job) -> list[list[int]]:
        """The finished seeds that lack evaluation episodes, in groups."""
        finished = (result for result in self.results.values() if result.is_finished)
        short = {result.seed for result in finished if _episodes(result, job) < job.evaluation_episodes}
        return job.seed_groups(short)

    def lacks(self, job: Job) -> bool:
        """Whether any of the job is left to train or to score."""
        return bool(self.to_train(job) or self.to_score(job))

    def is_settled(self, seed: int) -> bool:
        return seed in self.results and self.results[seed].is_settled

    def policy_file(self, seed: int) -> Path:
        return self.path / f"seed-{seed}.safetensors"

    def checkpoint_file(self, group: Sequence[int]) -> Path:
        return self.path / "work" / f"seeds-{group[0]}-{group[-1]}.safetensors"

    def save_part(self, part: JobRecord) -> None:
        """One group's results, while the job goes on."""
        group = [result.seed for result in part.seeds]
        write_json(self.checkpoint_file(group).with_suffix(".json"), asdict(part))
        if all(result.is_settled for result in part.seeds):
            delete_checkpoint(self.checkpoint_file(group))

    def save(self, record: JobRecord) -> None:
        save_record(self.folder, record)
        self.tidy()
        if record.status == "finished":
            (self.path / "error.log").unlink(missing_ok=True)

    def tidy(self) -> None:
        """A saved record takes the place of the parts, and of the checkpoints that nothing needs any more."""
        for path in self._work_files(".json"):
            path.unlink()
        for path, group in self._work_files(".safetensors").items():
            if all(map(self.is_settled, group)):
                delete_checkpoint(path)
        for path in self.path.glob("work/.*.part"):  # a kill cut these writes short
            path.unlink()
        with suppress(OSError):
            (self.path / "work").rmdir()

    def _work_files(self, suffix: str) -> dict[Path, list[int]]:
        """Each with its seeds."""
        files = {}
        with suppress(FileNotFoundError):
            for path in sorted((self.path / "work").iterdir()):
                if path.suffix == suffix and (ends := re.fullmatch(r"seeds-([0-9]+)-([0-9]+)", path.stem)):
                    files[path] = list(range(int(ends[1]), int(ends[2]) + 1))
        return files


def _episodes(result: SeedResult, job: Job) -> int:
    return job.env.default_episodes() if result.episodes is None else result.episodes
