"""How many random programs get a right table, a wrong one, or a refusal. No real episodes check a table.

python -m benchmarks.programs N [FIRST_SEED]
"""

import re
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from rewardlab.running.workers import one_thread
from tests.mdp.programs import HEADER, program
from tests.mdp.programs_judge import judge


def cause_of(refusal: str) -> str:
    """Its first sentence, without what is particular to one program."""
    sentence = re.split(r"\.\s", refusal)[0]
    return re.sub(r"`[^`]*`|\S*program_\d+\S*|\d[\d,.]*", "…", sentence)[:150]


def main(count: int, first_seed: int = 0) -> None:
    one_thread()
    verdicts, refused = Counter[str](), defaultdict(list)
    for seed in range(first_seed, first_seed + count):
        with tempfile.TemporaryDirectory() as folder:
            try:
                verdict, reason = judge(seed, Path(folder))
            except Exception as error:
                verdict, reason = "crashed", repr(error)
        verdicts[verdict] += 1
        if verdict == "refused":
            refused[cause_of(reason)].append(seed)
        elif verdict != "right":
            written = program(seed)
            print(f"# Seed {seed}, {verdict}, with {written.limit} steps and score={written.score}. {reason}")
            print(written.source.removeprefix(HEADER).strip(), end="\n\n", flush=True)
    for cause, seeds in sorted(refused.items(), key=lambda pair: -len(pair[1])):
        print(f"{len(seeds):6,} refused: {cause} (seeds {', '.join(map(str, seeds[:3]))})")
    for verdict in ("right", "wrong", "refused", "crashed"):
        print(f"{verdict:8} {verdicts[verdict]:6,} {verdicts[verdict] / count:6.1%}")
    sys.exit(1 if verdicts["wrong"] or verdicts["crashed"] else 0)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
