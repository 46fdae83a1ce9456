"""Whatever can reach the future is state, and whatever cannot be saved is refused."""

import sys

import pytest

import rewardlab as rl
from tests.mdp.snippets import assert_right_or_refused, case

LOG = "self.log = []"
READS = [
    case("length", 1, "self.log += [0] * action; reward = done = len(self.log) == 7", reset=LOG),
    case(
        "a long history's length",
        1,
        "self.log.append(action); reward = done = len(self.log) == 60",
        reset=LOG,
        limit=60,
    ),
    case("as text", 1, "self.log += [0] * action; reward = done = str(self.log) == '[0, 0, 0]'", reset=LOG),
    case(
        "a window",
        1,
        "self.last.append(action); reward = done = tuple(self.last) == (1, 0, 0, 1)",
        reset="self.last = deque(maxlen=4)",
    ),
    case(
        "a pattern",
        1,
        """
        self.log.append(action)
        match self.log:
            case [1, 0, 1]:
                reward = done = True
        """,
        reset=LOG,
        limit=4,
    ),
    case(
        "a set's size",
        1,
        "self.at = (self.at + 2 * action - 1) % 6; self.met.add(self.at); reward = done = len(self.met) == 6",
        reset="self.at, self.met = 0, {0}",
    ),
    case(
        "two items that cancel",
        1,
        "self.teams[action]['n'] += 1; reward = done = self.teams[0]['n'] - self.teams[1]['n'] == 9",
        reset="self.teams = [{'n': 0}, {'n': 0}]",
    ),
    case(
        "an error",
        3,
        """
        try:
            reward = self.stock.pop()
        except IndexError:
            done = True
        """,
        reset="self.stock = [1, 1, 1]",
    ),
    case(
        "an error in C",
        1,
        """
        try:
            reward = done = self.word in "aaab"
        except TypeError:
            pass
        self.word = "ab" if action else "c"
        """,
        reset="self.word = 'c'",
    ),
    case(
        "a swallowed interruption",
        4,
        """
        self.n += action
        try:
            reward = int(self.n == 4) * 4; done = bool(reward)
        except BaseException:
            pass
        """,
        reset="self.n = 0",
    ),
    case("a type", 9, "reward = type(self.n) is float; self.n = 1.0 if action else 1", reset="self.n = 1"),
    case("types in bulk", 9, "reward = float in map(type, [self.n]); self.n = 1.0", reset="self.n = 1"),
    case("hasattr", 9, "reward = hasattr(self.n, '__len__'); self.n = 'a'", reset="self.n = 1"),
    case("is", 9, "reward = self.n is ON; self.n = ON if action else 0", reset="self.n = 0", top="ON = 1"),
    case(
        "a flag in a dictionary",
        9,
        "reward = self.on.get(0, False) is True; self.on[0] = True",
        reset="self.on = {}",
    ),
    case("any sequence", 1, "match self.n:\n    case [*_]: reward = 1\nself.n = 'text'", reset="self.n = ()"),
    case(
        "a stand-in's own attribute",
        0,
        "reward = hasattr(self.n, 'source'); self.n = 'ab'[action]",
        reset="self.n = 'a'",
    ),
    case("NaN", 9, "reward = self.n is np.nan; self.n = np.nan", reset="self.n = 0.0"),
    case(
        "a namespace",
        1,
        "self.all.n += action; reward = done = self.all.n == 9",
        reset="self.all = SimpleNamespace(n=0)",
    ),
    case(
        "keys with a hash of their own",
        3,
        "reward = self.coins.pop(Cell(action), 0)",
        reset="self.coins = {Cell(0): 1, Cell(1): 2}",
        top="@dataclass(frozen=True)\nclass Cell:\n    x: int",
    ),
    case(
        "sets in a list",
        2,
        "reward = action not in self.met[0]; self.met[0].add(action)",
        reset="self.met = [set()]",
    ),
    case("a built-in function in a table", 20, "reward = {int: abs}.get(type(action), bool)(-2)"),
    case(
        "what is only read",
        30,
        "reward = self.frame.n[self.frame.n > 1].iloc[0] + self.one",
        init="import pandas; self.frame = pandas.DataFrame({'n': [1, 2]}); self.one = One().one",
        top="class One:\n    one = functools.cached_property(lambda self: 1)",
    ),
    case(
        "a look for an attribute",
        9,
        "reward = 'n' in self.__dict__; self.n = 1",
        reset="self.n = 0; del self.n",
    ),
    case("1 and True", 9, "reward = str(self.n) == 'True'; self.n = (1, True)[action]", reset="self.n = 1"),
    case(
        "the sign of zero",
        9,
        "reward = math.copysign(1, self.n) < 0; self.n = (0.0, -0.0)[action]",
        reset="self.n = 0.0",
    ),
    case(
        "a total's rounding",
        1,
        "old = self.n; self.n += 0.1; reward = done = self.n - old != 0.1",
        reset="self.n = 0.0",
    ),
]
SHARING = [
    case(
        "a view",
        1,
        "self.part[0] += action; reward = done = self.whole[1] == 8",
        reset="self.whole = np.zeros(2, int); self.part = self.whole[1:]",
    ),
    case(
        "a transposed view",
        1,
        "self.part[0, 1] += action; reward = done = self.whole[1, 0] == 8",
        reset="self.whole = np.zeros((2, 2), order='F'); self.part = self.whole.T",
    ),
    case(
        "a bound method",
        1,
        "action and self.push(0); reward = done = len(self.log) == 8",
        reset="self.log = []; self.push = self.log.append",
    ),
    case(
        "a closure",
        1,
        "action and self.push(); reward = done = self.count() == 8",
        reset="log = []; self.push, self.count = lambda: log.append(0), lambda: len(log)",
    ),
    case(
        "a large constant that changes and changes back",
        1,
        """
        self.at = min(self.at + 1, 7)
        if self.at == 7 and action:
            self.doors[400][0] = not self.doors[400][0]
        reward = done = self.at == 7 and not action and self.doors[400][0]
        """,
        reset="self.at = 0; self.doors[400][0] = False",
        init="self.doors = [[False] for _ in range(500)]",
    ),
    case(
        "a large array",
        1,
        """
        self.at = min(self.at + 1, 7)
        if self.at == 7 and action:
            self.map[9] = 1 - self.map[9]
        reward = done = self.at == 7 and not action and self.map[9] == 1
        """,
        reset="self.at = 0\nif self.map[9]: self.map[9] = 0",
        init="self.map = np.zeros(10_000)",
    ),
    case(
        "a frame",
        "`frame` holds a DataFrame",
        "self.frame.loc[0, 'n'] += action; reward = self.frame.n[0] == 8",
        reset="self.frame.loc[0, 'n'] = 0",
        init="import pandas; self.frame = pandas.DataFrame({'n': [0]})",
    ),
    case(
        "an iterator",
        "`turns` holds a cycle",
        "reward = next(self.turns)",
        init="self.turns = itertools.cycle([0, 1])",
    ),
    case(
        "a generator",
        "`turns` holds a generator",
        "reward = next(self.turns)",
        init="self.turns = (0 for _ in itertools.count())",
    ),
]
DEEP = "self.at = self.at + 1 if action else 0\nif self.at == 9: "
SINGLETON = """
class Once(type):
    made = {}
    def __call__(cls):
        return cls.made.setdefault(cls, super().__call__())
class Game(metaclass=Once):
    n = 0
"""
OUTSIDE = [
    case("a global", r"in `\w+\.N`", f"global N\n{DEEP}N += 1", reset="self.at = 0", top="N = 0"),
    case("a class", "in `Snippet.n`", f"{DEEP}Snippet.n = getattr(Snippet, 'n', 0) + 1", reset="self.at = 0"),
    case(
        "a default",
        r"in `\w+\.note`",
        f"{DEEP}note()",
        reset="self.at = 0",
        top="def note(log=[]): log.append(0)",
    ),
    case(
        "a cache",
        r"in `\w+\.once`",
        f"{DEEP}once()",
        reset="self.at = 0",
        top="once = functools.cache(lambda: 1)",
    ),
    case(
        "an argument",
        "in `env.kwargs.log`",
        f"{DEEP}self.log.append(0)",
        reset="self.at = 0",
        kwargs={"log": []},
    ),
    case(
        "a global that an attribute leads to as well",
        r"in `\w+\.LOG`",
        f"self.log.append(0); self.log.pop(); self.log = self.log[:0] or self.log\n{DEEP}LOG.append(0)",
        reset="self.at = 0",
        init="self.log = LOG",
        top="LOG = []",
    ),
    case(
        "a file",
        "writes and reads the file",
        f"{DEEP}open(FILE, 'w').close(); open(FILE).close()",
        reset="self.at = 0",
        top="FILE = __file__ + '.txt'",
    ),
    case(
        "a global behind an attribute",
        "in `map`",
        f"{DEEP}self.map[0] += 1",
        reset="self.at = 0",
        init="self.map = MAP",
        top="MAP = [5]",
    ),
    case(
        "the options of reset",
        "in `env.reset_options`",
        f"{DEEP}self.log.append(0)",
        reset="self.at, self.log = 0, options['log']",
        reset_options={"log": []},
    ),
    case("the attributes in bulk", "uses `vars`", "reward = len(vars(self))"),
    case("a singleton", "in `Once.made`", f"{DEEP}Game().n += 1", reset="self.at = 0", top=SINGLETON),
    case("the dictionary of attributes", "uses `__dict__`", "reward = len(self.__dict__)"),
    case(
        "a global's shape",
        r"in `\w+\.A`",
        f"{DEEP}A.shape = A.shape[::-1]",
        reset="self.at = 0",
        top="A = np.zeros((1, 2))",
    ),
    case("an address", "uses `id`", "reward = id([]) % 7"),
    case("the date", "uses `datetime.now`", "reward = datetime.datetime.now().day"),
]
EPISODES = [
    case(
        "a curriculum",
        "carries `results`",
        "self.results.append(action); reward = len(self.results) == 100; done = True",
        init="self.results = []",
    ),
    case(
        "a rare ending",
        "carries `lucky`",
        f"reward = self.lucky\n{DEEP}self.lucky = done = True",
        reset="self.at = 0",
        init="self.lucky = False",
    ),
    case(
        "the first episode",
        "carries `prize`",
        "reward = self.prize",
        reset="self.prize = hasattr(self, 'prize')",
    ),
    case(
        "the last step",
        "carries `late`",
        "self.t += 1; reward = self.late\nif self.t >= 6: cut = self.late = True",
        reset="self.t = 0",
        init="self.late = False",
    ),
    case(
        "a rare start",
        "carries `old` and `prize`",
        "reward = self.prize; self.old = True",
        reset="self.prize = rng.integers(900) == 7 and self.old",
        init="self.old = False",
    ),
    case(
        "a stale flag that no step reads",
        1,
        f"{DEEP}self.won = reward = done = True",
        reset="self.at = 0",
        init="self.won = False",
    ),
    case(
        "a set that reset clears",
        2,
        "reward = action not in self.met; self.met.add(action)",
        reset="self.met.clear()",
        init="self.met = set()",
    ),
]
TWO = "self.met = set()"
ORDERS = [
    case(
        "the first of a set",
        "order of a set",
        "self.met.add(8 * action); reward = next(iter(self.met))",
        reset=TWO,
    ),
    case("a pop", "order of a set", "self.met |= {8 * action}; reward = self.met.copy().pop()", reset=TWO),
    case(
        "a loop whose order is all one",
        80,
        "self.met.add(8 * action); reward = sum(n for n in self.met)",
        reset=TWO,
    ),
    case(
        "a large set, sorted",
        45,
        "self.met.add(len(self.met) % 10); reward = sorted(self.met)[-1]",
        reset=TWO,
    ),
    case("a dictionary", 10, "self.met[action] = 1; reward = next(iter(self.met))", reset="self.met = {}"),
]


@pytest.mark.parametrize(("expected", "parts"), [*READS, *SHARING, *OUTSIDE, *EPISODES, *ORDERS])
def test_it_is_right_or_refused_for_its_cause(snippet, expected, parts):
    assert_right_or_refused(snippet(**parts), expected)


def test_what_is_only_recorded_is_left_out(snippet):
    step = """
    self.total += 0.1 * action; self.best = max(self.best, self.total); self.log.append(action)
    self.visits[action] += 1; self.heat[action, 0] += 1; self.stats["steps"] += 1
    info = {"total": float(self.total), "steps": len(self.log), "took": time.time() - self.began}
    """
    init = "self.best, self.visits, self.heat = -math.inf, Counter(), np.zeros((2, 2))"
    reset = "self.total, self.log, self.stats, self.began = 0, [], {'steps': 0}, time.time()"
    found = rl.audit(snippet(step, reset, init, limit=1000), score="last.total")
    assert (found.states, found.best_score) == (1, pytest.approx(100))
    assert found.left_out == ["began", "best", "heat", "log", "stats.steps", "total", "visits"]


def test_states_that_differ_only_by_rounding_are_one(snippet):
    step = """
    item = int(rng.integers(8))
    if not self.taken >> item & 1:
        self.taken |= 1 << item; self.weight += np.float32(0.1 + item / 7)
    reward = float(self.weight)
    """
    found = rl.audit(snippet(step, "self.taken, self.weight = 0, np.float32(0)"))
    assert found.states <= 256


@pytest.mark.parametrize("tick", ["1", "0.1"])
def test_a_step_counter_that_makes_too_many_states_is_named_first(snippet, tick):
    step = f"self.t += {tick}; self.at = (2 * self.at + action) % 97; reward = math.sin(self.t + self.at)"
    with pytest.raises(rl.InputError, match=r"states\. `t` counts steps.*math\.sin.*"):
        rl.audit(snippet(step, "self.t = self.at = 0", limit=500, max_states=300))


def test_nothing_stays_behind_in_the_users_module(snippet):
    env = snippet("LOG.append(rng.random()); reward = DRAW() < 0.5", top="LOG, DRAW = [], random.random")
    env.problem()
    module = sys.modules[env.id.partition(":")[0]]
    code, draw = module.Snippet.step.__code__, module.DRAW
    with pytest.raises(rl.InputError, match="LOG"):
        rl.audit(env)
    assert {type(own) for own in module.LOG} == {float}
    assert (module.Snippet.step.__code__, module.DRAW) == (code, draw)


def test_a_kept_table_is_dropped_when_a_global_that_it_read_changes(snippet):
    env = snippet(
        f"{DEEP}reward = SETTINGS.prizes[0]", "self.at = 0", top="SETTINGS = SimpleNamespace(prizes=[1])"
    )
    assert rl.audit(env).best_score == 1
    sys.modules[env.id.partition(":")[0]].SETTINGS.prizes[0] = 2
    assert rl.audit(env).best_score == 2


def test_a_pipe_gets_an_estimate_now_and_then(snippet, monkeypatch, capsys):
    monkeypatch.setattr("rewardlab.mdp.enumeration.progress.FIRST_LINE_SECONDS", 0)
    monkeypatch.setattr("rewardlab.mdp.enumeration.search._ESTIMATED_AFTER", 0)
    step = "self.t += 1; seen = self.at = (self.at + action) % 5; reward = self.t % 2; done = self.t == 99"
    rl.audit(snippet(step, "self.t = self.at = 0", limit=99))
    first = next(line for line in capsys.readouterr().err.splitlines() if line.startswith("Enumerating"))
    assert first.startswith("Enumerating: 64 of about ") and first.endswith("to go.")
    assert 300 < int(first.split()[4]) < 700  # there are 490


class Judge:
    def __init__(self, prize):
        self.prize = prize

    def score(self, step):
        return self.prize * (step.env.at == 9)


def test_a_kept_table_is_dropped_when_the_object_of_a_method_changes(snippet):
    env = snippet(f"{DEEP}pass", "self.at = 0")
    assert [rl.audit(env, score=Judge(prize).score).best_score for prize in (1, 3)] == [1, 3]


def test_a_module_gets_its_generator_and_its_table_back(snippet, tmp_path):
    (tmp_path / "snippet_data.py").write_text("import random\nDICE, PRIZES = random.Random(), [1] * 99")
    env = snippet("reward = data.PRIZES[data.DICE.randrange(2)]", top="import snippet_data as data")
    assert rl.audit(env).best_score == 10
    data = sys.modules.pop("snippet_data")
    assert (type(data.DICE).__name__, type(data.PRIZES)) == ("Random", list)


@pytest.mark.parametrize(
    ("step", "score", "best"),
    [
        ("self.stats['gold'] = 3; info = {'stats': self.stats}", "sum.stats.gold", 30),
        ("info = {'stats': Counter(gold=3)}", "sum.stats.gold", 30),
        ("self.lives -= bool(action) and self.lives[0] > 2; info = {'lives': self.lives}", "last.lives", 3),
        ("info = {'won': np.int64(action) == 1}", "last.won", 1),
    ],
)
def test_a_score_is_read_from_info_as_real_episodes_read_it(snippet, step, score, best):
    reset = "self.stats, self.lives = {}, np.array([3], np.uint8)"
    assert rl.audit(snippet(step, reset), score=score).best_score == best


def test_a_prize_past_the_time_limit_counts_though_the_code_fails_further_on(snippet):
    step = "self.t += 1; seen = min(self.t, 9); [0][self.t // 12]\n"
    step += "self.on &= bool(action); reward = 9 * (self.on and self.t == 3) + (self.t == 1 and not action)"
    found = rl.audit(snippet(step, "self.t, self.on = 0, True", limit=2))
    assert (found.best_score, found.plain_score) == (1, 0)


def test_many_states_that_look_alike_and_pay_differently_stay_apart(snippet):
    env = snippet("reward = self.ticket; done = True", "self.ticket = int(rng.integers(2500))")
    assert rl.audit(env).states == 2500 + 1


def test_a_clock_in_a_tuple_counts_as_one_in_an_attribute_does(snippet):
    """A key costs 2, and then pays 0.1 a step. That is worth it only to a learner that goes on for ever."""
    rules = "reward = 0.1 * key - 2 * (action > key); key |= action; t += 1; cut = t * t >= 36"
    steps = {
        "self.key = self.t = 0": f"key, t = self.key, self.t; {rules}; self.key, self.t = key, t",
        "self.both = 0, 0": f"key, t = self.both; {rules}; self.both = key, t",
    }
    found = [rl.audit(snippet(step, reset)).plain_score for reset, step in steps.items()]
    assert found == pytest.approx([-1.5, -1.5])


def test_an_error_in_a_last_step_past_the_time_limit_leaves_later_steps_as_they_are(snippet):
    """Action 0 leads to a state whose last step fails. Action 1 leads to a prize, two steps further on."""
    step = """
    self.t += 1; cut = self.t >= 3; seen = self.at = self.at + 1 + 10 * (self.at == 0 and action)
    reward = (self.at == 1) + 9 * (self.at == 16); done = self.at in (5, 16)
    if cut and self.at == 4: raise IndexError
    """
    found = rl.audit(snippet(step, "self.t = self.at = 0"))
    assert (found.best_score, found.plain_score) == (1, 0)
