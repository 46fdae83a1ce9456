"""A draw follows the real generator's rules, or is refused for its true cause."""

import numpy as np
import pytest

import rewardlab as rl
from tests.ideas import twice
from tests.mdp.snippets import assert_right_or_refused, case

CALLS = [
    "rng.integers(-7 / 2, 7 / 2)",
    "rng.integers(1, 3, endpoint=True, dtype=np.uint8) * 100 // 3",
    "rng.integers([1, 5], [3, 7]) @ [1, 10]",
    "rng.multinomial(2, [0.3, 0.3, 0.1]) @ [1, 5, 25]",
    "rng.multinomial(1, [0.3, 0.7], size=2).ravel() @ [1, 2, 4, 8]",
    "rng.choice(4, 2, replace=False, p=[0.1, 0.2, 0.3, 0.4]) @ [1, 10]",
    "rng.choice([3, 5, 9], shuffle=False)",
    "rng.choice([[1, 2], [3, 5]], axis=1) @ [1, 10]",
    "rng.permutation([[1, 2, 4], [8, 16, 32]], axis=1)[1, 0]",
    "(rng.shuffle(x := np.array([[1, 2], [4, 8]]), axis=1), x[1, 0])[1]",
    "(rng.shuffle(x := deque([1, 2, 4])), x[0])[1]",
    "(u := rng.random(2))[0] is None or int((u[0] < 0.5) + (u[1] < 0.5))",
    "(rng.random(2) * np.array([2, 3])).astype(int) @ [1, 10]",
    "round(rng.uniform(-1, 2))",
    "math.ceil(3 - 2.5 * rng.random())",
    "rng.binomial(3, 0.2) + 10 * min(rng.geometric(0.6), 3)",
]


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("call", CALLS)
def test_a_call_has_the_mean_and_the_square_of_real_ones(snippet, call):
    env = snippet(f"n = float({call}); reward, done, info = n, True, {{'square': n * n}}")
    real = env.problem().training[0].make().unwrapped
    real.reset(seed=0)
    numbers = np.array([real.step(0)[1] for _ in range(4000)])
    for score, samples in ((None, numbers), ("sum.square", numbers**2)):
        error = samples.std() / len(samples) ** 0.5
        assert rl.audit(env, score=score).best_score == pytest.approx(samples.mean(), abs=4 * error)


RETRY = "tries = 0\nwhile rng.integers(4) < 2:\n    tries += 1\n"
LOOPS = [
    case("a loop that counts", 1 / 16, f"{RETRY}reward = tries == 3", limit=1),
    case("a loop that gives up", 1 / 2**5, f"{RETRY}    if tries == 5: break\nreward = tries == 5", limit=1),
    case(
        "a loop that remembers",
        1 / 2,
        "met = False\nwhile (n := rng.integers(3)):\n    met |= n == 2\nreward = met",
        limit=1,
    ),
    case(
        "a loop whose place is hidden",
        1 / 8,
        "for _ in [0] * 3:\n    if rng.random() < 0.5: break\nelse:\n    reward = 1",
        limit=1,
    ),
    case(
        "a free cell among many walls",
        (90 + 99) / 2,
        "while True:\n    x, y = rng.integers(10, size=2)\n    if x == 9: break\nreward = 10 * x + y",
        limit=1,
    ),
    case(
        "a loop that changes what its caller holds",
        1 / 3,
        "hands = [[], [], []]; deal(list(hands), rng); reward = hands[2] == hands[1]",
        top="def deal(waiting, rng):\n    while waiting:\n        waiting.pop().append(rng.integers(3))",
        limit=1,
    ),
    case(
        "a loop whose end is caught",
        2,
        "try:\n    while not (reward := rng.integers(4)): pass\nexcept:\n    reward = rng.integers(2)",
        limit=1,
    ),
    case(
        "two such loops in one sum",
        2 * 1.5,
        "reward = free(rng) + free(rng)",
        top="def free(rng):\n    n = 0\n    while not n:\n        n = rng.integers(3)\n    return n",
        limit=1,
    ),
]
SEEDS = [
    case("a wide draw", "draw `integers`", "reward = rng.integers(100_000) == 777"),
    case(
        "a narrow seed", "draw `integers`", "reward = np.random.default_rng(rng.integers(10**5)).integers(2)"
    ),
    case("a fixed seed", "fixed seed 3", "reward = random.randint(0, 1)", reset="random.seed(3)"),
    case(
        "a new generator with a fixed seed",
        int(np.random.default_rng(3).integers(100, size=10).sum()),
        "reward = self.own.integers(100)",
        reset="self.own = np.random.default_rng(3)",
    ),
    case(
        "the seed for all",
        5,
        "reward = random.randint(0, 1)",
        reset="random.seed(seed); np.random.seed(seed)",
    ),
    case(
        "twins",
        "two generators with the same seed",
        "reward = rng.integers(2) == self.own.integers(2)",
        reset="self.own = np.random.default_rng(seed)",
    ),
    case(
        "twins, seeded later",
        "two generators with the same seed",
        "reward = self.a.random() < 0.5 < self.b.random()",
        reset="self.a, self.b = random.Random(), random.Random(); self.a.seed(seed); self.b.seed(seed)",
    ),
    case(
        "the next seed",
        5,
        "reward = rng.integers(2) == self.own.integers(2)",
        reset="self.own = np.random.default_rng(seed + 1)",
    ),
    case(
        "a subclass",
        "a Dice, that cannot",
        "reward = Dice().randrange(2)",
        top="class Dice(random.Random): pass",
    ),
    case("draws in a list", "draw `random`", "a, b = rng.random(2).tolist(); reward = (a < 0.5) + (b < 0.5)"),
    case("draws in an array", "draw `random`", "u = np.array([rng.random()]); reward = bool(~(u[0] < 0.3))"),
    case("the seed as a number", "draw `seed`", "reward = self.odd", reset="self.odd = seed % 2"),
    case(
        "a look ahead",
        "copies a random generator",
        "reward = copy.deepcopy(rng).integers(2) == rng.integers(2)",
    ),
    case("a draw as text", "draw `random`", "reward = str(rng.random())[2] == '7'"),
    case("no shuffling", "shuffle=False", "reward = rng.choice(3, 2, replace=False, shuffle=False)[0]"),
    case(
        "a Box",
        "draw `uniform`",
        "reward = self.box.sample()[0]",
        init="self.box = gymnasium.spaces.Box(0, 3, (1,), int)",
    ),
    case(
        "odds that NumPy refuses",
        "raises ValueError",
        "self.n += 1\nif self.n == 900: rng.choice(2, p=[0.5, 0.6])",
        reset="self.n = 0",
        limit=900,
    ),
]


@pytest.mark.parametrize(("expected", "parts"), [*LOOPS, *SEEDS])
def test_it_is_right_or_refused_for_its_cause(snippet, expected, parts):
    assert_right_or_refused(snippet(**parts), expected)


def test_a_clock_of_real_numbers_is_followed(snippet):
    found = rl.audit(snippet("self.t += 0.1; reward = 1; cut = self.t >= 1", "self.t = 0.0", limit=50))
    assert found.best_score == 11  # ten tenths are a little less than 1


def test_a_loop_inside_an_action_repeat_pays_each_step_once(snippet):
    env = snippet("while not (reward := rng.integers(4)): pass", limit=4, wrappers=[twice])
    assert rl.audit(env).best_score == pytest.approx(8)
