"""Waiting for something to happen, however slow the machine."""

import time

import psutil

PATIENCE = 120


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


def _has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def assert_all_end(processes):
    try:
        wait_until(lambda: all(map(_has_ended, processes)))
    except AssertionError:
        left = [process for process in processes if not _has_ended(process)]
        for process in left:
            process.kill()
        raise AssertionError(f"{left} were left running") from None
