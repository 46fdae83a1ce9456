"""How good repairs and searches are: python -m benchmarks.repairs [nearest] [search]"""

import statistics
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

import rewardlab as rl
from benchmarks.measuring import measure
from benchmarks.tables import random_table
from rewardlab.auditing.auditors import Auditors
from rewardlab.mdp.auditor import Auditor
from rewardlab.mdp.model import Model
from rewardlab.mdp.nearest import Mender
from rewardlab.reports.statistics import mean

EXAMPLE = Path(__file__).parents[1] / "examples" / "hungry_thirsty"
PROBLEMS, SIDE, MARGIN = 40, 61, 0.02


def nearest() -> None:
    """On random tables of 12 states, whose score is their own reward and some mix of two terms."""
    random, table, excesses = np.random.default_rng(0), random_table(12), []
    while len(excesses) < PROBLEMS:
        own, *terms = random.normal(size=(3, len(table.ended)))
        score, weights = own + random.normal(size=2) @ terms, np.array([1, *random.normal(0, 2, 2)])
        targets = random.integers(table.states, size=len(own), dtype=np.int32)
        table = replace(
            table, next_state=targets, columns=np.column_stack([score, own, own, own, *terms]), limit=30
        )
        mender = Mender(Auditor(Model(table, table), 0.9), weights, [1, 2], MARGIN)
        if mender.is_sound(weights):
            continue
        distance = np.linalg.norm(mender.nearest().weights - weights)
        axis = np.linspace(-distance, distance, SIDE)
        steps = sorted((np.array([0, x, y]) for x in axis for y in axis), key=np.linalg.norm)
        inside = (step for step in steps if np.linalg.norm(step) < distance)
        nearer = next((np.linalg.norm(step) for step in inside if mender.is_sound(weights + step)), distance)
        excesses.append((distance - nearer) / (MARGIN * np.linalg.norm(weights[1:])))
    print(
        f"{PROBLEMS} problems, each with a grid of {SIDE}×{SIDE}: the most by which a sound point of the grid"
    )
    print(f"is nearer than the repair is {max(excesses):.2f} margins.")


def search() -> None:
    """Exact scores on the search's unseen seeds, for its checks and for the experts' 4×4 rewards."""
    sys.path.append(str(EXAMPLE))
    from experts import cases

    with tempfile.TemporaryDirectory() as out:
        line = f"--config-dir {EXAMPLE / 'conf'} env=hungry_thirsty experiment=weights -m out={out}/search"
        measured = measure([[sys.executable, "-m", "src.main", *line.split()]], {"PYTHONPATH": str(EXAMPLE)})
        results = rl.load_results(f"{out}/search")
        print(measured.outputs[0], f"The search took {measured.seconds:.0f} s.", sep="\n")
        checks = [record for record in results.records if record.role == "check"]
        for record in checks:
            exact = mean(record.metric("exact_score")).text(1)
            print(results.search.name_of(record.number), record.audit["finding"], exact)
        job, scores = rl.Job.from_config(checks[0].config).replace(episodes=1), {"valid": [], "invalid": []}
        for number, (_, env, gamma, published) in enumerate(cases()):
            if env.kwargs == {"size": 4, "layout": "hard"}:
                own = job.changed({"bonus": env.bonus, "agent.gamma": gamma})
                run = rl.run(own, out=f"{out}/{number}", launcher=rl.this_process, wandb={"mode": "disabled"})
                scores[published].append(statistics.fmean(run.records[0].metric("exact_score")))
    for verdict, own in scores.items():
        print(f"{len(own)} {verdict} experts:", *(f"{score:.1f}" for score in sorted(own)))
    auditor = Auditors().of(job.env, job.reward_design)
    points = np.random.default_rng(0).uniform(-1, 1, (2000, 4))
    sound = sum(auditor.learners(np.array([0, *point])).finding == "sound" for point in points)
    print(f"{sound} of {len(points)} random rewards are sound.")


if __name__ == "__main__":
    for part in (nearest, search):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
