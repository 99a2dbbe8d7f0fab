import json
import lzma

import pytest

from ctxmode import InputError
from ctxmode.evaluation import Case, Probe, read_cases

MESSAGE = {
    "role": "user",
    "content": "我住在 Oslo.",
    "name": "Ana",
    "created_at": "2024-01-02T03:04:05",
}
PROBE = {"question": "Where?", "evidence": ["我住在 Oslo."], "answer": 2022, "category": "place"}
RECORD = {"id": "one", "messages": [MESSAGE], "probes": [PROBE]}
CASE = Case("one", [MESSAGE], [Probe("Where?", ("我住在 Oslo.",), "2022", "place")])
LINE = json.dumps(RECORD, ensure_ascii=False)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("cases.jsonl", f"{LINE}\n{LINE}".encode()),
        ("cases.jsonl", f"\ufeff{LINE}\r\n\r\n{LINE}\r\n".encode()),
        ("cases.jsonl.xz", lzma.compress(f"{LINE}\n{LINE}\n".encode())),
        ("cases.json", json.dumps([RECORD, RECORD], indent=2).encode()),
    ],
    ids=["lines", "saved on Windows", "xz", "a list"],
)
def test_every_form_of_file_gives_the_same_cases(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert read_cases(tmp_path / name) == [CASE, CASE]


def test_only_messages_are_required(tmp_path):
    (tmp_path / "case.json").write_text(json.dumps({"messages": [MESSAGE]}))
    assert read_cases(tmp_path / "case.json") == [Case("1", [MESSAGE], [])]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ("text", "a case is an object"),
        ({"probes": [PROBE]}, "a case is an object"),
        (RECORD | {"probes": PROBE}, '"probes" is not a list'),
        (RECORD | {"messages": [{"role": "wizard", "content": "Hi"}]}, "wizard"),
        (RECORD | {"probes": [PROBE, {"evidence": ["x"]}]}, 'probe 2 has no "question"'),
        (RECORD | {"probes": [{"question": "Why?", "evidence": []}]}, 'no "evidence"'),
        (RECORD | {"probes": [{"question": "Why?", "evidence": ["?!"]}]}, "holds no words"),
    ],
)
def test_a_bad_case_is_named_by_line_and_cause(tmp_path, record, cause):
    (tmp_path / "cases.jsonl").write_text(f"{LINE}\n\n{json.dumps(record)}\n", "utf-8")
    with pytest.raises(InputError, match=f"cases.jsonl, line 3: .*{cause}"):
        read_cases(tmp_path / "cases.jsonl")


@pytest.mark.parametrize(("text", "cause"), [("", "no cases"), (LINE[:-9], "line 1")])
def test_an_empty_or_cut_off_file_is_refused(tmp_path, text, cause):
    (tmp_path / "cases.jsonl").write_text(text, "utf-8")
    with pytest.raises(InputError, match=cause):
        read_cases(tmp_path / "cases.jsonl")
