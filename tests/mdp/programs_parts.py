"""What random programs are made of: things to keep, ways to read them, draws, and state that lasts.

In each snippet `@` stands for the place where the thing is kept, and `item` is 0, 1 or 2.
A reading is an expression, or else statements that assign `value`.
"""

from typing import NamedTuple


class Kind(NamedTuple):
    setups: list[str]
    bounded_writes: list[str]
    """Those that leave it with few values, however long an episode is."""
    writes: list[str]
    readings: list[str]
    is_mutable: bool = True
    is_history: bool = False
    """Whether its values double with every step."""


def attempt(statement, error):
    return f"try:\n    {statement}\n    value = True\nexcept {error}:\n    value = False"


OF_NUMBERS = [
    "@",
    "@",
    "int(@)",
    "float(@)",
    "str(@)",
    'f"{@:.1f}"',
    "'%d' % @",
    "round(@)",
    "abs(@ - 3)",
    "@ % 4",
    "@ // 2",
    "min(@, 4)",
    "@ in (3, 5)",
    "@ in {4: 'four'}",
    "bool(@ - 3)",
    "math.floor(@)",
    "np.sign(@ - 3)",
    "np.isclose(@, 3)",
    "np.array([@, 1]).sum()",
    "len(range(int(@)))",
    "len('x' * int(@))",
    "sorted([@, 2, 4])[1]",
    attempt("1 / (@ - 3)", "ZeroDivisionError"),
    attempt("'abc'[int(@)]", "IndexError"),
    attempt("math.sqrt(3 - @)", "ValueError"),
    attempt("assert @ != 4", "AssertionError"),
]
OF_COLLECTIONS = [
    "len(@)",
    "len(@)",
    "2 in @",
    "sum(@)",
    "sorted(@)",
    "max(@, default=0)",
    "sum(1 for each in @ if each)",
    "len([each for each in @ if each == 1])",
    "len(set(@))",
    "len(str(@))",
    "value = 0\nfor each in @:\n    value += each + 1",
    attempt("first, second, third = @", "ValueError"),
]
OF_SEQUENCES = [
    *OF_COLLECTIONS,
    "list(@)",
    "tuple(@)",
    "str(@)",
    'f"{@}"',
    "''.join(map(str, @))",
    "json.dumps(list(@))",
    "@.count(1)",
    "list(@)[-3:]",
    "list(reversed(@))[:3]",
    "[*@, 0][0] + len(@)",
    "np.array(@).sum()",
    "Counter(@)[0]",
    "len(copy.copy(@))",
    attempt("@[2]", "IndexError"),
    attempt("@.index(1, 2)", "ValueError"),
]
OF_DICTS = [
    "len(@)",
    "list(@)",
    "dict(@)",
    "str(@)",
    "sum(@.values())",
    "sorted(@.items())",
    "@.get(1, -1)",
    "2 in @",
    "next(iter(@), -1)",
    "json.dumps(@)",
]
OF_ARRAYS = [
    "@.sum()",
    "@[1]",
    "@[1] - @[0]",
    "@.tolist()",
    "@.tobytes()",
    "str(@)",
    "np.count_nonzero(@)",
    "(@ >= 2).any()",
    "np.dot(@, [1, 2, 3])",
    "max(@)",
    "float(@.max())",
]

KINDS = {
    "count": Kind(
        ["@ = 0"],
        ["@ = min(@ + 1, 6)", "@ = (@ + item) % 5", "@ = min(@ + 1, 5) if item else 0"],
        ["@ += 1", "@ += item", "@ = @ + 2 * item - 1"],
        [*OF_NUMBERS, "@ & 3", "bin(@)", "(@).bit_length()", "@ in range(3, 5)"],
        is_mutable=False,
    ),
    "level": Kind(
        ["@ = 0.0"],
        ["@ = min(@ + 0.5 * (item + 1), 4.0)"],
        ["@ += 0.5 + item", "@ += 0.75", "@ -= 0.5 * item - 1"],
        [*OF_NUMBERS, "(@).is_integer()"],
        is_mutable=False,
    ),
    "mark": Kind(
        ["@ = 0"],
        [
            "@ = {'0': 0.0, '0.0': False, 'False': -0.0}.get(str(@), 0) if item else @",
            "@ = 0.5 if @ == 3 else min(@ + item, 3)",
        ],
        ["@ += 0.5 if @ == 3 else item"],
        ["type(@).__name__", "isinstance(@, float)", "type(@) is int", "repr(@)", "hasattr(@, 'hex')"],
        is_mutable=False,
    ),
    "visited": Kind(
        ["@ = set()", "@ = {0}"],
        ["@.add(item)", "@.add(min(len(@) + item, 5))", "@ ^= {item}", "@.update([item, min(len(@), 4)])"],
        ["@.add(len(@) + item)"],
        [*OF_COLLECTIONS, "set(@)", "@ >= {0, 1, 2}", "len(@ & {1, 2, 3})", "@.isdisjoint([3])"],
    ),
    "recent": Kind(
        ["@ = deque(maxlen=3)", "@ = deque(maxlen=4)", "@ = deque([0, 0, 0], maxlen=3)"],
        ["@.append(item)", "@.appendleft(item)", "@.extend([item])"],
        [],
        [*OF_SEQUENCES, "len(@) == @.maxlen and all(@)", "@ == deque([1, 0, 1])"],
    ),
    "history": Kind(
        ["@ = []", "@ = deque()"],
        ["if len(@) < 4:\n    @.append(item)", "@.append(item)\nif len(@) > 3:\n    del @[0]"],
        ["@.append(item)", "@ += [item]", "@.insert(0, item)"],
        [*OF_SEQUENCES, "@ == [1, 1, 0]"],
        is_history=True,
    ),
    "trail": Kind(
        ["@ = ()"],
        ["@ = (*@, item)[-3:]"],
        ["@ += (item,)"],
        [*OF_SEQUENCES, "@ > (1, 1, 0)", "@ in {(1, 0, 1), (0, 0, 1)}"],
        is_mutable=False,
        is_history=True,
    ),
    "text": Kind(
        ["@ = ''"],
        ["@ = (@ + 'abc'[item])[-3:]"],
        ["@ += 'abc'[item]", '@ = f"{@}{chr(97 + item)}"'],
        [
            "@",
            "len(@)",
            "'bab' in @",
            "@.endswith('abb')",
            "@.count('b')",
            "@.upper()",
            "@.find('ba')",
            "len(@.split('a'))",
            "'<{}>'.format(@)",
            "re.search('b.b', @) is None",
            attempt("@.index('bba')", "ValueError"),
        ],
        is_mutable=False,
        is_history=True,
    ),
    "tally": Kind(
        ["@ = {}", "@ = Counter()", "@ = defaultdict(int)"],
        ["@[item] = min(@.get(item, 0) + 1, 3)", "@.setdefault(min(len(@) + item, 3), item)"],
        ["@[item] = @.get(item, 0) + 1", "@.update({len(@): 1})"],
        [*OF_DICTS, attempt("dict(@)[3]", "KeyError")],
    ),
    "spares": Kind(
        ["@ = {0: 1, 1: 1, 2: 1}"],
        ["if item:\n    @.pop(len(@) - 1, None)", "@.pop(item, None)", "@[item] = @.pop(item, 1)"],
        [],
        [*OF_DICTS, "not @", "@.pop(len(@) - 1, None) is None", attempt("@.popitem()", "KeyError")],
    ),
    "stock": Kind(
        ["@ = [0, 1, 2]", "@ = deque([0, 1, 2])", "@ = {0, 1, 2}"],
        ["if item in @:\n    @.remove(item)", "if item and @:\n    @.remove(max(@))"],
        [],
        [*OF_COLLECTIONS, "bool(@)", attempt("@.remove(min(@))", "ValueError")],
    ),
    "queue": Kind(
        ["@ = [0, 1, 0, 1, 1]", "@ = deque([1, 0, 1, 1])"],
        ["if item:\n    @.reverse()"],
        [],
        [attempt("@.pop()", "IndexError"), "@.pop() + len(@) if @ else -1"],
    ),
    "grid": Kind(
        ["@ = np.zeros(3, int)", "@ = np.zeros(3)", "@ = np.zeros(3, np.float32)"],
        ["@[item] = min(@[item] + 1, 3)", "@[:] = [@[1], @[2], item]"],
        ["@[item] += 1", "np.add.at(@, item, 1)", "@ += np.arange(3) == item"],
        OF_ARRAYS,
    ),
    "board": Kind(
        ["@ = np.zeros(3, int)\nself.view = @[1:]", "@ = np.zeros(3)\nself.view = @[::-1]"],
        ["self.view[item % 2] = min(self.view[item % 2] + 1, 3)", "@[item] = min(@[item] + 1, 3)"],
        ["self.view[item % 2] += 1"],
        [*OF_ARRAYS, "self.view[0]", "self.view.tolist()"],
    ),
    "players": Kind(
        ["@ = [{'points': 0}, {'points': 0}]"],
        ["player = @[item % 2]\nplayer['points'] = min(player['points'] + 1, 4)"],
        ["@[item % 2]['points'] += 1"],
        [
            "@[0]['points'] - @[1]['points']",
            "@[0] == @[1] and @[0]['points'] > 1",
            "max(player['points'] for player in @)",
            "[player['points'] for player in @]",
            "str(@)",
        ],
    ),
    "rows": Kind(
        ["@ = [[]] * 2", "@ = [[], []]"],
        ["if len(@[item % 2]) < 3:\n    @[item % 2].append(0)", "@[1] = @[0] if item else [*@[0], 0][:3]"],
        ["@[item % 2].append(0)"],
        ["len(@[0])", "list(map(len, @))", "@[0] is @[1] and len(@[0]) > 1", "len(sum(@, []))"],
    ),
    "wallet": Kind(
        ["@ = Wallet()"],
        ["@.coins = min(@.coins + item, 4)"],
        ["@.earn(item)", "@.coins += 1"],
        ["@.coins", "@.is_rich", "@ == Wallet(3)", "repr(@)", "vars(@)['coins']", "asdict(@)", "len(@)"],
    ),
    "notes": Kind(
        ["@ = Box()"],
        ['setattr(@, f"note_{min(len(vars(@)) + item, 3)}", item)'],
        [],
        ["hasattr(@, 'note_3')", "len(vars(@))", "getattr(@, 'note_2', -1)"],
    ),
}

HOMES = {
    "self.{name}": "",
    "self.{name}_box.value": "self.{name}_box = Box()",
    "self.{name}_data['value']": "self.{name}_data = {{}}",
    "self.{name}_slots[0].value": "self.{name}_slots = [Box()]",
}
"""Where a thing can be kept, and what `reset` must make first."""

CUTS = (0.02, 0.25)
"""All that a uniform number is ever compared with."""
DRAWS = [
    "int(self.np_random.random() < 0.02)",
    "int(self.np_random.random() >= 0.25)",
    "int(0.25 > self.np_random.uniform())",
    "int(random.random() < 0.25)",
    "int(self.np_random.integers(2))",
    "int(self.np_random.integers(1, 6) == 3)",
    "random.randint(0, 1)",
    "random.choice([0, 1, 1])",
    "int(self.np_random.choice(2, p=[0.97, 0.03]))",
    "int(self.np_random.choice([1, 0]))",
    "for _ in range(2):\n    value = int(self.np_random.integers(2))\n    if not value:\n        break",
    "value = 2\nwhile value == 2:\n    value = int(self.np_random.choice(3, p=[0.8, 0.199, 0.001]))",
]
STARTS = [
    "self.place = int(self.np_random.integers(2))",
    "self.place = int(self.np_random.random() < 0.02)",
    "self.place = int(self.np_random.integers(1200) == 777)",
    "self.place = 2\nwhile self.place == 2:\n    self.place = int(self.np_random.integers(3))",
]

CLOCKS = [
    ("self.time = 0", "self.time += 1", "self.time >= {limit}"),
    ("self.time = 0", "self.time += 1", "self.time == {limit}"),
    ("self.time = {limit}", "self.time -= 1", "not self.time"),
    ("self.time = 0.0", "self.time += 0.1", "self.time > {limit} / 10 - 0.05"),
    ("self.ticks = []", "self.ticks.append(None)", "len(self.ticks) >= {limit}"),
]
"""For `reset`, for `step`, and whether the episode is truncated."""


class Lasting(NamedTuple):
    """A count that outlives an episode, or that all copies of the environment share."""

    count: str
    module: str = ""
    body: str = ""
    init: str = ""
    reset: str = ""
    step: str = ""


LASTING = [
    Lasting("self.episodes", init="self.episodes = 0", reset="self.episodes += 1"),
    Lasting("self.all_steps", init="self.all_steps = 0", step="self.all_steps += 1"),
    Lasting("len(self.results)", init="self.results = []", reset="self.results.append(0)"),
    Lasting("self.totals['steps']", init="self.totals = Counter()", step="self.totals['steps'] += 1"),
    Lasting("STEPS", module="STEPS = 0", step="global STEPS\nSTEPS += 1"),
    Lasting("len(LOG)", module="LOG = []", step="LOG.append(0)"),
    Lasting("Program.steps", body="steps = 0", step="Program.steps += 1"),
    Lasting("len(self.shared)", body="shared = []", reset="self.shared.append(0)"),
    Lasting("next(TICKS)", module="TICKS = itertools.count()"),
    Lasting("tick()", module="def tick(calls=[]):\n    calls.append(0)\n    return len(calls)"),
    Lasting(
        "tick()",
        module="def ticker():\n    calls = 0\n\n    def tick():\n        nonlocal calls\n"
        "        calls += 1\n        return calls\n\n    return tick\n\n\ntick = ticker()",
    ),
]
