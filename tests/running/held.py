"""Runs the program, and holds it in the middle of a write: held.py PATTERN COUNT WRITES ARGUMENT...

Once COUNT files of its folder match PATTERN, it makes WRITES more. Then it makes the file `held` there,
and ends no write while that exists. Workers train a quarter of their steps a call, and not for a time.
"""

import os
import sys
import threading
from collections import Counter
from pathlib import Path

from rewardlab.cli.main import main
from rewardlab.running.attempt import Attempt
from tests.waiting import wait_until


def hold(folder, pattern, count, writes):
    replace, lock, held = os.replace, threading.Lock(), folder / "held"

    def replace_or_hold(source, target):
        nonlocal writes
        with lock:
            if writes >= 0 and len(list(folder.glob(pattern))) >= count:
                if writes == 0:
                    held.touch()
                    wait_until(lambda: not held.exists())
                writes -= 1
            replace(source, target)

    os.replace = replace_or_hold


def train_in_quarters():
    ask, reached = Attempt._ask, Counter()

    def ask_for_a_quarter(self, key, method, *arguments):
        if method == "advance":
            reached[key] = min(reached[key] + self.job.budget // 4, arguments[0])
            arguments = reached[key], 1e9
        return ask(self, key, method, *arguments)

    Attempt._ask = ask_for_a_quarter


if __name__ == "__main__":
    pattern, count, writes, *sys.argv[1:] = sys.argv[1:]
    (out,) = (argument.removeprefix("out=") for argument in sys.argv if argument.startswith("out="))
    hold(Path(out), pattern, int(count), int(writes))
    train_in_quarters()
    main()
