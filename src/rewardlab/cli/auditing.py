"""task=audit: what a perfect learner would do in each cell."""

from dataclasses import asdict

from rewardlab import lab
from rewardlab.core.errors import InputError
from rewardlab.core.notes import harmless, note
from rewardlab.knapsack.exact.audit import audit, refuse_if_too_large
from rewardlab.knapsack.settings import Knapsack
from rewardlab.running.problems import refuse_idle
from rewardlab.store.files import write_csv
from rewardlab.store.folder import claim
from rewardlab.store.plans import Plan
from rewardlab.sweeps.options import RunOptions


def audit_jobs(jobs: lab.Jobs, options: RunOptions) -> None:
    envs = [job.env for _, job in jobs if isinstance(job.env, Knapsack)]
    if len(envs) < len(jobs):
        raise InputError("task=audit needs one knapsack instance: env=knapsack or env=knapsack_small.")
    refuse_idle(options.given, [(job, job.env.problem()) for _, job in jobs])
    for env in envs:
        refuse_if_too_large(env)
    for text in dict.fromkeys(text for env in envs for text in env.notes()):
        note(text)
    plan = Plan("audit", [job for _, job in jobs])
    facts = {"command": options.command, "experiment": options.experiment, "axes": list(jobs[0][0])}
    with claim(options.out, plan, planned=len(jobs), **facts):
        rows = []
        for env, (swept, job) in zip(envs, jobs, strict=True):
            result, cell = audit(env, job.agent.discount()), job.labels()
            cell |= {key: value for key, value in swept.items() if key not in cell}
            fields = {key: _spaced(value) for key, value in asdict(result).items()}
            rows.append(cell | fields | {"verdict": result.verdict()})
            shown = [key for key in cell if key != "agent" and key not in {f"env.{name}" for name in cell}]
            print(harmless(" ".join(f"{key}={cell[key]}" for key in shown)))
            discounted = f"{result.discounted_return:.10g} at γ {result.gamma:g}"
            print(f"  best return {result.best_return:.10g} ({discounted})")
            print(f"  along {_spaced(result.path)}\n  {result.verdict()}", flush=True)
        write_csv(options.out / "audit.csv", rows)
    print(f"The table is {options.out / 'audit.csv'}")


def _spaced(value: object) -> object:
    """A path as text: `250 500 685`, or counts as `0,1 1,1`."""
    if not isinstance(value, list | tuple):
        return value
    return " ".join(
        ",".join(map(str, x)) if isinstance(x, list | tuple) else "infeasible" if x is None else f"{x:.10g}"
        for x in value
    )
