"""task=audit: what a perfect learner would do in each cell."""

from rewardlab.cli.config import envs_that
from rewardlab.core.errors import InputError
from rewardlab.core.notes import note, plain
from rewardlab.envs.base import Env
from rewardlab.running.problems import refuse_idle
from rewardlab.store.files import write_csv
from rewardlab.store.folder import claim
from rewardlab.store.plans import Plan
from rewardlab.sweeps.grids import Jobs
from rewardlab.sweeps.options import RunOptions


def audit_jobs(jobs: Jobs, options: RunOptions) -> None:
    auditors = [auditor for _, job in jobs if (auditor := job.env.auditor())]
    if len(auditors) < len(jobs):
        audited = envs_that(lambda kind: kind.auditor is not Env.auditor)
        raise InputError(f"task=audit needs an environment that has an exact audit, such as {audited}.")
    refuse_idle(options.given, [(job, job.env.problem()) for _, job in jobs])
    for text in dict.fromkeys(text for _, job in jobs for text in job.env.notes()):
        note(text)
    facts = {"command": options.command, "experiment": options.experiment, "axes": list(jobs[0][0])}
    with claim(options.out, Plan("audit", [job for _, job in jobs]), planned=len(jobs), **facts):
        rows = []
        for auditor, (swept, job) in zip(auditors, jobs, strict=True):
            audit, cell = auditor(job.agent.discount()), job.labels()
            cell |= {key: value for key, value in swept.items() if key not in cell}
            rows.append(cell | audit.row())
            shown = [key for key in cell if key != "agent" and key not in {f"env.{name}" for name in cell}]
            heading = plain(" ".join(f"{key}={cell[key]}" for key in shown))
            print(heading, *audit.lines(), sep="\n  ", flush=True)
        write_csv(options.out / "audit.csv", rows)
    print(f"The table is {options.out / 'audit.csv'}")
