import csv
import io
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rewardlab.core.errors import InputError
from rewardlab.knapsack.instance import MAX_ITEMS, Instance
from rewardlab.knapsack.readers.reader import instance_from_items, read_instance

CLEAN = Instance(("item 1", "item 2", "item 3"), (60, 1200.5, 7), (10, 20, 2.25), 25, (1, 1, 1))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("instances") / "items.csv"

    def read(content, capacity=None, max_count=None):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_instance(path, capacity, max_count)

    return read


def said(instance):
    return " ".join(instance.notes)


@pytest.mark.parametrize(
    "text",
    [
        "value,weight,capacity\n60,10,25\n1200.5,20,\n7,2.25\n",
        "\ufeff Weights ;PROFITS;Capacity\r\n10;60;25\r\n;;\r\n20;1.200,5;25\r\n2,25;7;25",
        'My trip, by weight\n\n,Value ($),weight_kg,capacity\n0,60,10,25\n1,"1,200.50",20,\n2,7,2.25,\n',
        "sep=;\rvalue;weight;capacity;\r60;10;25;\r1\u00a0200,5;20;;\r7;2,25;;\r",
        'value\t"Weight\n(kg)"\tcapacity\n6E+01\t10\t25\n1200.5\t20\t\n7\t2.25\t\n',
        "3 25\r\n60 10\r\n1200.5 20\r\n7 2.25\r\n0 1 1\r\n",
        "\n3\n25\n\n60\t10\n1200,5\t20\n  7   2,25",
    ],
)
def test_every_style_gives_the_clean_instance(read, text):
    assert replace(read(text), notes=()) == CLEAN


@pytest.mark.parametrize(
    "header",
    [
        "Value;Weight;Max. Count;Max. Capacity",
        "Val.;Wt.;Qty.;Cap.",
        "ItemValue;ItemWeight;MaxQty;MaxCapacity",
        "item.value;item.weight;max.count;max.capacity",
        "Unit value;Unit weight;Maximum quantity;Maximum knapsack capacity (kg)",
        "Profit per unit;Weight per item (kg);Qty available;Capacity (max.)",
        "Value, €;Weight / kg;Count (max);Total capacity, kg",
        "Value;Weight;Available quantity;Weight limit",
        "Value;Weight;Count;Max. weight",
        "Value;Weight;Count;Capacity of the knapsack",
    ],
)
def test_abbreviated_and_qualified_headings_are_read(read, header):
    instance = read(f"{header}\n5;2;3;10\n")
    assert replace(instance, notes=()) == Instance(("item 1",), (5,), (2,), 10, (3,))


@pytest.mark.parametrize(
    "heading", ["Total weight", "Value/weight", "Value per kg", "Min. Qty", "Max. Volume", "Volume capacity"]
)
def test_a_qualifier_that_changes_the_meaning_leaves_the_column_unused(read, heading):
    instance = read(f"val,wt,{heading}\n5,2,7\n", capacity=10)
    assert f"do not constrain the packing: {heading!r}" in said(instance)


def test_a_plain_heading_wins_over_a_loose_one(read):
    instance = read("name,Max. weight,unit value,value,weight,capacity\ncap,9,1,5,2,10\n")
    assert replace(instance, notes=()) == Instance(("cap",), (5,), (2,), 10, (1,))


@settings(derandomize=True, deadline=None, max_examples=100)
@given(
    items=st.lists(
        st.tuples(
            st.text('ab,;"é1', min_size=1, max_size=5),
            st.integers(1, 10**9),
            st.integers(1, 10**6),
            st.none() | st.integers(1, 9),
        ),
        min_size=1,
        max_size=5,
        unique_by=lambda item: item[0],
    ),
    order=st.permutations(range(4)),
    delimiter=st.sampled_from(",;\t"),
    marks=st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), ("\u202f", ","), ("'", ".")]),
    heading=st.sampled_from([str.lower, str.upper, " {}s ".format]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    above=st.sampled_from(["", "\ufeff", "Packing list, 2024\n\n"]),
    index=st.booleans(),
)
def test_round_trip_through_spreadsheet_styles(
    read, items, order, delimiter, marks, heading, newline, above, index
):
    def number(cents):
        return f"{cents / 100:,.2f}".translate({ord(","): marks[0], ord("."): marks[1]})

    rows = [[heading(word) for word in ("Name", "Value", "Weight", "Count")]]
    rows += [[name, number(v), number(w), count or "unbounded"] for name, v, w, count in items]
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=newline)
    for at, row in enumerate(rows):
        writer.writerows([[at or ""] * index + [row[column] for column in order], [""] * 4])
    names, values, weights, counts = zip(*items, strict=True)
    assert replace(read(above + text.getvalue(), 10**4), notes=()) == Instance(
        names, tuple(v / 100 for v in values), tuple(w / 100 for w in weights), 10**4, counts
    )


def test_notes_say_how_the_file_was_read(read):
    notes = said(read("Trip\nItem;Profit;Weight;Volume;Qty;Capacity\ntent;1,5;2;9;3;7\nmap;1;9;9;1;\n"))
    for fact in (
        "separated by semicolons, with decimal commas",
        "header, which is on line 2",
        "value from 'Profit'",
        "do not constrain the packing: 'Volume'",
        "2 items; capacity 7 from line 3",
        "Bounded",
        "heavier than the capacity, which are never packed: 1",
    ):
        assert fact in notes


@pytest.mark.parametrize(
    ("max_count", "limit", "kind"), [(1, 1, "0-1"), (4, 4, "up to 4 times"), ("unbounded", None, "Unbounded")]
)
def test_settings_win_over_the_file(read, max_count, limit, kind):
    instance = read("value,weight,count,capacity\n5,2,3,10\n", capacity=20, max_count=max_count)
    assert (instance.capacity, instance.max_counts) == (20, (limit,))
    assert "capacity 20 from env.capacity, in place of 10 from line 2" in said(instance)
    assert kind in said(instance)
    assert "from env.max_count, in place of" in said(instance)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("value,weight\n1.234,2\n", 1.234),
        ("value;weight\n1.234;2,5\n", 1234),
        ("value;weight\n1,234;0,125\n", 1.234),
        ("value\tweight\n1,234\t2.5\n", 1234),
        ("value\tweight\n1.2340\t2\n", 1.234),
    ],
)
def test_the_rest_of_the_file_settles_a_doubtful_number(read, text, value):
    assert read(text, 9).values == (value,)


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("value,weight\n0.5488135039273248,2\n1,8\n", "these values can have over 12 digits"),
        ("value,weight\n1,0.0000000000123\n1,9\n", "these weights can have over 12 digits"),
        ("value,weight\n1,2\n2,3\n3,4\n6,9\n", "row of totals"),
        ("value,weight\n1,2\n2,3\n", "nothing to choose"),
    ],
)
def test_cautions(read, text, note):
    assert note in said(read(text, 9))
    assert note not in said(read("value,weight\n1.5,2\n2,3\n3,4\n5,9\n", 9))


def test_items_that_share_a_name_are_told_apart(read):
    assert read("name,value,weight\na,1,2\nb,1,2\na,3,4\n", 9).names == ("a (item 1)", "b", "a (item 3)")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("value,weight\n", "no items"),
        ("value,weight\n1,2\n\n3,\n", "line 4: the weight is missing"),
        ("name,value,weight\n,1,2\n", "line 2: the name is missing"),
        ("value,weight,count\n1,2,\n", "line 2: the count is missing"),
        ("value,weight,volume\n1,2\n", "line 2: the row ends before the column 'volume'"),
        ("value,weight\n1,5,2\n", "line 2: the row has more cells"),
        ("value,weight,note\n1,2,\n1,5,2,\n", "line 3: the row has more cells"),
        ('name,value,weight\n"a,1,2\n"b,3,4\n', "line 2: the row is not valid CSV"),
        ("value,profit,weight\n1,2,3\n", "line 1: both 'value' and 'profit'"),
        ("name,value,weight\ntent,1,2\nMax. Capacity,0,9\n", "line 3: 'Max. Capacity' looks like a summary"),
        ("value,weight (g),capacity (kg)\n1,2,3\n", "different units"),
        ("value,weight,capacity\n1,2,9\n1,2,8\n", "line 3: the capacity '8' differs"),
        ("value,weight,capacity\n1,2,9\n1,2,9\n1,9\n", "line 4: the capacity '' differs"),
        ("name,value,weight\na,1,2\nTotal,1,2\n", "line 3: 'Total' looks like a summary"),
        ("value,weight\n1,-2\n", "line 2: the weight -2 is negative"),
        ("value,weight\n-1,2\n", "line 2: the value -1 is negative"),
        ("value,weight\nNaN,2\n", "line 2: the value 'NaN' is not a number"),
        ("value,weight\n1,inf\n", "line 2: the weight 'inf' is not a number"),
        ("value,weight\n1,2 kg\n", "line 2: the weight '2 kg' is not a number"),
        ("value,weight\n1e999,2\n", "line 2: the value inf is out of range"),
        ("value,weight\n1234567890123,2\n", "line 2: the value .* is out of range"),
        ("value;weight\n1;2\n1.234;2\n", "line 3: the value '1.234' could be 1.234 or 1234"),
        ('value,weight\n"1,234",2\n', "line 2: the value '1,234' could be"),
        ("value;weight\n1,5;2\n2.5;2\n", "line 3: the value '2.5' has another decimal mark .*line 2"),
        ("value,weight,count\n1,2,1.5\n", "line 2: the count is 1.5"),
        ("value,weight,count\n1,0,unbounded\n", "line 2: the item weighs nothing"),
        ("value,weight,count\n1,1e-10,unbounded\n", "line 2: the item fits over"),
        ("value,weight\n1,10\n0,2\n", "no item of any value can be packed"),
        ("3 9\n1 2\n3 4\n", "line 1: n is 3, but only 2 rows follow"),
        ("1 9\n1 2\n3 4\n", "line 3: expected the end of the file"),
        ("2 9\n1 2 3\n3 4 5\n", "line 2: expected 'value weight'"),
        ("2\n0 1 2\n1 3 4\n9\n", "line 2: expected the capacity .*Two layouts"),
        ("n: 1\nc: 9\nbegin data\n2 1\nend data\n", "line 1: .*Two layouts"),
        ("cost,weight\n1,2\n", "line 1: .*Two layouts"),
        ("name,value,weight\ncafé,1,2\n".encode("cp1252"), "line 2: this is not UTF-8"),
        pytest.param("2001 9\n", "more than 2,000 items", id="too many announced"),
        pytest.param("value,weight\n" + "1,2\n" * 2001, "line 2002: more than 2,000 items", id="too many"),
        pytest.param("value,weight\n" + "1,2\n" * 10**6, "too large", id="too large"),
        pytest.param("x" * 200_000, "Two layouts", id="one long line"),
    ],
)
def test_bad_files_are_refused_with_line_and_cause(read, content, message):
    with pytest.raises(InputError, match=f"items.csv.*{message}"):
        read(content, 9)


@pytest.mark.parametrize("header", ["value\tweight", f"{MAX_ITEMS} 9"])
def test_the_item_limit_itself_is_allowed(read, header):
    assert len(read(header + "\n1\t2" * MAX_ITEMS, 9).values) == MAX_ITEMS


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"absent\.csv: cannot read"):
        read_instance(tmp_path / "absent.csv")


def test_inline_items():
    items = [{"name": "tent", "Profit": 6, "weight": 2.5, "count": "unbounded"}, [3, 0]]
    assert replace(instance_from_items(items, 9, None), notes=()) == Instance(
        ("tent", "item 2"), (6, 3), (2.5, 0), 9, (None, 1)
    )


@pytest.mark.parametrize(
    ("items", "capacity", "max_count", "message"),
    [
        ([[1, 2]], None, None, "no capacity is given.*env.capacity"),
        ([[1, 2]], 0, None, "env.capacity: the capacity is 0"),
        ([[1, 2]], float("nan"), None, "env.capacity: the capacity nan"),
        ([[1, 2]], 9, 0, "env.max_count is 0"),
        ([[1, 2]], 9, "many", "env.max_count is 'many'"),
        ([[1, 0]], 9, "unbounded", "item 1: the item weighs nothing"),
        ([[1, 2], [1, 2, 3]], 9, None, "item 2: .* is not an item"),
        ([{"value": 1}], 9, None, "item 1: the weight is missing"),
        ([{"value": 1, "weight": 2, "cuont": 3}], 9, None, "item 1: the key 'cuont' is unknown"),
        ([[True, 2]], 9, None, "item 1: the value True is not a number"),
        ([[1, float("nan")]], 9, None, "item 1: the weight nan is not a number"),
        ({"value": 1, "weight": 2}, 9, None, "must be a list"),
        ([[1, 2]] * (MAX_ITEMS + 1), 9, None, "more than 2,000 items"),
    ],
)
def test_bad_inline_items_and_settings_are_refused(items, capacity, max_count, message):
    with pytest.raises(InputError, match=message):
        instance_from_items(items, capacity, max_count)
