"""What any released version wrote must open whole. formats/write.py wrote the samples."""

import json
import shutil
from dataclasses import asdict, fields
from pathlib import Path

import pytest

from ctxmode import Fact, Session, Store, Summary
from ctxmode.history import snapshot_format
from ctxmode.records import Frame
from ctxmode.store import schema
from ctxmode.store.facts import FACT
from ctxmode.store.session_rows import FRAME, STATE, State
from ctxmode.store.summaries import SUMMARY
from tests.store.formats.write import SAMPLE_POLICY, contents
from tests.store.tables import assert_whole, rows_of
from tests.store.talk import QUESTION, chat, embedder, summariser, text_of, turns
from tests.support.prompts import assert_valid

FORMATS = Path(__file__).with_name("formats")
CURRENT = FORMATS / f"v{schema.FORMAT_VERSION}"
every_version = pytest.mark.parametrize("folder", sorted(FORMATS.glob("v*")), ids=lambda f: f.name)


def loaded(folder, name):
    return json.loads((folder / f"{name}.json").read_bytes())


def opened(folder, tmp_path):
    return Store(shutil.copyfile(folder / "store.sqlite", tmp_path / "sample.db"))


def lasting(summaries, all_of_them=False):
    """Code may word its own summaries afresh. What a model wrote has to stay."""
    return [
        [one[key] for key in ("task", "level", "start", "end")]
        + [one["fields"]] * (all_of_them or one["origin"] in ("model", "repaired"))
        for one in summaries
    ]


def assert_has_contents(session, expected):
    found = contents(session)
    assert lasting(found.pop("summaries")) == lasting(expected["summaries"])
    assert found == {key: value for key, value in expected.items() if key != "summaries"}


def assert_holds(session, saved):
    """A snapshot taken now has all that the old one has and that cannot be derived again."""
    taken, compact = session.snapshot(), saved["compact"]
    for old, new in zip(saved["messages"], taken["messages"], strict=True):
        assert {key: new.get(key, "") for key in old} == old
    assert lasting(taken["summaries"], compact) == lasting(saved["summaries"], compact)
    in_log = {message["position"] for message in saved["messages"]}
    held = [*taken["facts"], *(one["fact"] for one in taken["decisions"] if one["fact"])]
    underived = [f for f in saved["facts"] if f["position"] not in in_log or f["source"] == "state"]
    assert underived
    assert {(f["key"], f["value"]) for f in underived} <= {(f["key"], f["value"]) for f in held}
    for key in ("user", "task", "length", "base", "extracted", "sent"):
        assert taken[key] == saved[key]


def assert_goes_on(store):
    session = store.session("chat", policy=SAMPLE_POLICY, llm=summariser, embedder=embedder)
    before = session.messages()
    chat(session, 60, 70).flush()
    prompt = session.assemble(QUESTION)
    assert_valid(prompt.messages)
    assert "Valkey" in text_of(prompt) and "Never text me" in text_of(prompt)
    assert session.messages() == before + turns(60, 70)


@every_version
def test_a_database_opens_whole(folder, tmp_path):
    store, expected = opened(folder, tmp_path), loaded(folder, "expected")
    assert [asdict(info) for info in store.sessions()] == expected["sessions"]
    session = store.session("chat", policy=SAMPLE_POLICY)
    last = session.past_prompt()
    assert last.messages[-1]["content"].endswith(QUESTION["content"])
    assert session.why("What did I say earlier").verdict == "sent"
    for name, held in expected["contents"].items():
        assert_has_contents(store.session(name), held)
    assert [asdict(info) for info in session.snapshots()] == expected["snapshots"]
    assert_holds(session, loaded(folder, "full"))
    session.rollback(expected["snapshots"][-1]["number"])
    assert_goes_on(store)
    assert_whole(store)


@every_version
def test_a_database_moves_to_postgresql(folder, tmp_path, postgres_url):
    with Store(postgres_url) as store:
        opened(folder, tmp_path).copy_to(store)
        assert_has_contents(store.session("chat"), loaded(folder, "expected")["contents"]["chat"])
        assert_goes_on(store)


@every_version
@pytest.mark.parametrize("kind", ["full", "compact"])
def test_a_snapshot_opens_whole(folder, kind, store):
    session = Session.restore(folder / f"{kind}.json", store=store)
    assert_holds(session, loaded(folder, kind))
    if kind == "full":
        assert_has_contents(session, loaded(folder, "expected")["contents"]["chat"])
    assert_goes_on(store)


def test_the_format_has_not_changed_without_a_new_sample(tmp_path):
    listing = "SELECT name, sql FROM sqlite_master ORDER BY name"

    def layout(store):
        return [(name, "".join((sql or "").split())) for name, sql in store._database._run(listing)]

    store, saved = opened(CURRENT, tmp_path), loaded(CURRENT, "full")
    assert layout(store) == layout(Store())
    assert saved.keys() == Session().snapshot().keys()
    assert saved["version"] == snapshot_format.VERSION
    tables = rows_of(store)
    assert all(tables.values())
    assert tables["sessions"][0]["state"].keys() == set(STATE.keys)
    assert tables["facts"][0]["body"].keys() == set(FACT.keys)
    assert saved["summaries"][0].keys() == set(SUMMARY.keys)
    assert next(iter(saved["frames"].values())).keys() == set(FRAME.keys)


def test_a_migrated_database_has_the_columns_of_a_new_one(tmp_path):
    listing = (
        "SELECT m.name, p.name FROM sqlite_master m, pragma_table_info(m.name) p ORDER BY 1, 2"
    )
    assert opened(FORMATS / "v1", tmp_path)._database._run(listing) == Store()._database._run(
        listing
    )


@pytest.mark.parametrize(
    ("shape", "record"), [(FACT, Fact), (SUMMARY, Summary), (STATE, State), (FRAME, Frame)]
)
def test_every_field_of_a_stored_record_is_declared(shape, record):
    assert set(shape.keys) == {field.name for field in fields(record)} - {"superseded_by"}
