import json
import random
import re

import pytest

from ctxmode.folding import action_of, present, reduce, stub
from ctxmode.policy import Policy
from tests.core.folding.counters import COUNTERS, by_bytes

ORDERS = [
    {"order_id": f"A{1000 + i}", "status": "shipped", "notes": "handled with care " * 12}
    for i in range(60)
]
REPLY = {"customer": "ana", "orders": ORDERS, "total": 60, "next": None}


@pytest.mark.parametrize("spell", [json.dumps, repr, lambda value: json.dumps(value, indent=2)])
def test_json_keeps_its_keys_counts_and_identifiers(spell):
    reduced = reduce(spell(REPLY), 400, by_bytes, "en")
    value = json.loads(reduced)
    assert by_bytes(reduced) <= 400
    assert list(value) == list(REPLY) and value["total"] == 60
    whole = [order for order in value["orders"] if isinstance(order, dict)]
    assert list(whole[0]) == list(ORDERS[0])
    assert len(whole) + sum(map(int, re.findall(r"(\d+) more items", reduced))) == 60
    assert all(order["order_id"] in reduced for order in ORDERS)


def test_json_that_fits_without_its_spaces_loses_nothing():
    value = {"rows": [[i, "x"] for i in range(40)], "名": "值"}
    assert json.loads(reduce(json.dumps(value, indent=8), 200, by_bytes, "en")) == value


def test_numbers_keep_their_spelling():
    text = '{"price": 19.90, "big": 1e999, "id": ' + "9" * 30 + ', "pad": "' + "x " * 900 + '"}'
    assert reduce(text, 100, by_bytes, "en").startswith(
        '{"price":19.90,"big":1e999,"id":' + "9" * 30
    )


def test_json_lines_stay_lines_and_keep_errors():
    records = [{"level": "info", "msg": f"step {i} went well"} for i in range(500)]
    records[250] = {"level": "error", "msg": "disk full"}
    reduced = reduce("\r\n".join(map(json.dumps, records)), 200, by_bytes, "en")
    lines = [json.loads(line) for line in reduced.split("\n")]
    assert lines[0] == records[0] and lines[-1] == records[-1] and records[250] in lines


def test_a_repr_with_objects_in_it_becomes_json():
    text = (
        "[" + ", ".join(f"{{'id': {i}, 'on': datetime.date(2025, 3, 1)}}" for i in range(99)) + "]"
    )
    first = json.loads(reduce(text, 120, by_bytes, "en"))[0]
    assert first == {"id": 0, "on": "datetime.date(2025, 3, 1)"}


def test_a_code_names_a_record_whatever_its_key():
    rows = [{"note": "long text " * 20, "booking": f"QX{i}Z"} for i in range(20)]
    reduced = reduce(json.dumps(rows), 200, by_bytes, "en")
    assert all(row["booking"] in reduced for row in rows)


def test_a_table_keyed_by_id_names_the_rows_it_drops():
    table = {order["order_id"]: order for order in ORDERS}
    reduced = reduce(json.dumps(table), 400, by_bytes, "en")
    assert json.loads(reduced)["A1000"]["status"] == "shipped"
    assert all(key in reduced for key in table)


@pytest.mark.parametrize("depth", [30, 900, 200_000])
@pytest.mark.parametrize("pair", [("[", "]"), ('{"a":', "}"), ("{'a':", "}")])
def test_deep_nesting_is_safe(depth, pair):
    reduced = reduce(pair[0] * depth + '"' + "x " * 400 + '"' + pair[1] * depth, 80, by_bytes, "en")
    assert 0 < by_bytes(reduced) <= 80


def random_value(rng, depth):
    kind = rng.randrange(6 if depth else 3)
    if kind < 3:
        return [
            rng.random(),
            None,
            rng.choice(["中文", '"\\', "\ud800", "a b"]) * rng.randrange(90),
        ][kind]
    items = [random_value(rng, depth - 1) for _ in range(rng.choice([0, 1, 3, 15]))]
    return items if kind == 3 else {f"key_{i}": item for i, item in enumerate(items)}


@pytest.mark.parametrize("count", COUNTERS)
def test_any_json_stays_json_within_the_limit(count):
    rng = random.Random(2)
    for _ in range(80):
        text = json.dumps({"id": 7, "data": random_value(rng, 3)})
        tokens = rng.choice([5, 12, 40, 150, 600])
        reduced = reduce(text, tokens, count, "en")
        json.loads(reduced.encode())
        assert count(reduced) <= tokens
        assert reduced == reduce(text, tokens, count, "en")


def test_a_log_keeps_its_ends_and_each_kind_of_error():
    lines = [f"12:00:{i % 60:02} INFO request {i} served" for i in range(3000)]
    lines[500:900] = [f"12:01:00 ERROR retry {i} refused" for i in range(400)]
    lines[1500] = "12:02:00 FATAL database is corrupt"
    lines[2000] = "12:03:00 连接失败"
    reduced = reduce("\n".join(lines), 250, by_bytes, "en")
    kept = [line for line in reduced.split("\n") if "left out" not in line]
    assert {lines[0], lines[500], lines[1500], lines[2000], lines[-1]} <= set(kept)
    gaps = re.findall(r"([\d,]+) lines left out", reduced)
    assert len(kept) + sum(int(gap.replace(",", "")) for gap in gaps) == 3000
    assert by_bytes(reduced) <= 250


@pytest.mark.parametrize("unit", [" ", "7", '"', "字", "\n", "error\n", "[", "{}\n"])
def test_a_megabyte_of_one_thing(unit):
    assert by_bytes(reduce(unit * (1_000_000 // len(unit)), 60, by_bytes, "en")) <= 60


def test_fields_are_followed_through_lists():
    policy = Policy(tool_fields={"orders": ["total", "orders.order_id", "absent.key"]})
    shown = json.loads(present("orders", json.dumps(REPLY), policy))
    assert shown == {"orders": [{"order_id": o["order_id"]} for o in ORDERS], "total": 60}
    assert present("other", json.dumps(REPLY), policy) == json.dumps(REPLY)


@pytest.mark.parametrize("text", ['{"error": "no such user", "total": 0}', '{"x": 1}', "plain"])
def test_fields_do_not_hide_an_error_or_another_shape(text):
    assert present("orders", text, Policy(tool_fields={"orders": ["total"]})) == text


def test_a_formatter_runs_after_the_fields():
    policy = Policy(tool_fields={"t": ["total"]}, tool_formatters={"t": str.upper})
    assert present("t", json.dumps(REPLY), policy) == '{"TOTAL":60}'


def test_a_broken_formatter_raises():
    with pytest.raises(ZeroDivisionError):
        present("t", "x", Policy(tool_formatters={"t": lambda text: 1 / 0}))
    with pytest.raises(TypeError, match="not text"):
        present("t", "x", Policy(tool_formatters={"t": lambda text: None}))


def stub_of(tool, arguments, text, expander="", language="en"):
    action = action_of(tool, json.dumps(arguments), text, False, Policy())
    return stub(action, 4217, expander, language)


@pytest.mark.parametrize(("language", "word"), [("en", "Folded"), ("zh", "已折叠")])
def test_a_stub_gives_the_call_its_identifiers_and_its_place(language, word):
    line = stub_of("list_orders", {"who": "ana"}, text := json.dumps(REPLY), language=language)
    parts = (word, "list_orders(who=ana)", f"{len(text):,}", "4217", "order_id: A1000", "total: 60")
    assert all(part in line for part in parts)
    assert len(line) < 220


@pytest.mark.parametrize(
    ("command", "text", "outcome"),
    [
        ("pytest", "Oct 24\n" * 99 + "== 12 passed in 3s ==\n", "gave: 12 passed in 3s |"),
        (
            "make",
            "Exit code 2\n" + "cc a.c\n" * 99 + "a.c:3: error: no x\n",
            "failed: a.c:3: error",
        ),
        ("cat notes.txt", "Sunny and warm.\n" * 99, "gave: Sunny and warm."),
    ],
    ids=range(3),
)
def test_a_stub_gives_the_line_that_matters(command, text, outcome):
    assert f"{command} {outcome}" in stub_of("bash", {"command": command}, text)


def test_a_stub_names_the_expanding_tool_only_if_there_is_one():
    assert "expand_message(4217)" in stub_of("t", {}, "text", "expand_message")
    assert "expand" not in stub_of("t", {}, "text").lower()
