"""Which steps of an exploit are shown."""

from itertools import pairwise, zip_longest

from rewardlab.auditing.excerpts import excerpt_of


def walk(name, places):
    """Each step pays for the ground that it gains."""
    moves = [(here, there - here) for here, there in pairwise(places)]
    return [
        {f"{name} observation": str(here), f"{name} action": str(move), f"{name} reward": max(move, 0)}
        for here, move in moves
    ]


def shown(exploit, wanted, kind):
    """The numbers of three steps of each episode, and the first note."""
    pairs = zip_longest(walk("exploit", exploit), walk("wanted", wanted), fillvalue={})
    rows = [{"step": number} | one | other for number, (one, other) in enumerate(pairs, 1)]
    table = excerpt_of(rows, kind).table("", 3)
    steps = [" ".join(column.entries) for column in table.columns if column.header.endswith("step")]
    return *steps, table.notes[0]


LATE_LOOP = [0, 3, 0, 3, *[0] * 10, 1, 2, 3, *[4, 5] * 4]


def test_a_late_paying_loop_is_shown_and_not_a_short_or_an_unpaid_one():
    reason = "From step 18 to 24, the exploit repeats a loop of 2 steps."
    assert shown(LATE_LOOP, range(10), "a paying loop") == ("18 19 20", "5 6 7", reason)


def test_stalling_need_not_pay():
    reason = "From step 5 to 13, the exploit repeats one step."
    assert shown(LATE_LOOP, range(10), "stalling") == ("5 6 7", "1 2 3", reason)


def test_quitting_shows_the_ends():
    assert shown([0, 1, -1], range(10), "quitting early")[:2] == ("1 2 –", "7 8 9")


def test_a_worse_way_is_shown_from_where_it_parts():
    assert shown([-1, 0, 1, 2, 3, 7, 8, 9, 10], range(10), None)[:2] == ("5 6 7", "4 5 6")
