"""What any released version wrote must open whole. formats/write.py wrote the samples."""

import json
import shutil
from dataclasses import asdict, fields
from pathlib import Path

import pytest

from ctxmode import Session, Store
from ctxmode.history import snapshot_format
from ctxmode.records import Frame
from ctxmode.store import schema, session_rows
from tests.store.formats.write import SAMPLE_POLICY, contents
from tests.store.tables import assert_whole, rows_of
from tests.store.talk import QUESTION, chat, embedder, session_in, summariser, text_of, turns
from tests.support.prompts import assert_valid

FORMATS = Path(__file__).with_name("formats")
CURRENT = FORMATS / f"v{schema.FORMAT_VERSION}"
every_version = pytest.mark.parametrize("folder", sorted(FORMATS.glob("v*")), ids=lambda f: f.name)


def loaded(folder, name):
    return json.loads((folder / f"{name}.json").read_bytes())


def opened(folder, tmp_path):
    return Store(shutil.copyfile(folder / "store.sqlite", tmp_path / "sample.db"))


def assert_holds(session, saved):
    """A snapshot taken now has all that the old one has. It may have more fields."""
    taken = session.snapshot()
    for part in ("messages", "facts", "summaries"):
        for old, new in zip(saved[part], taken[part], strict=True):
            assert {key: new.get(key, "") for key in old} == old
    for key in ("user", "task", "length", "base", "extracted", "frames", "sent"):
        assert taken[key] == saved[key]


def assert_goes_on(store):
    session = session_in(store, policy=SAMPLE_POLICY, llm=summariser, embedder=embedder)
    before = session.messages()
    chat(session, 60, 70).flush()
    prompt = session.assemble(QUESTION)
    assert_valid(prompt.messages)
    assert "Valkey" in text_of(prompt)
    assert session.messages() == before + turns(60, 70)


@every_version
def test_a_database_opens_whole(folder, tmp_path):
    store, expected = opened(folder, tmp_path), loaded(folder, "expected")
    assert [asdict(info) for info in store.sessions()] == expected["sessions"]
    for name, held in expected["contents"].items():
        assert contents(session_in(store, name)) == held
    session = session_in(store, policy=SAMPLE_POLICY)
    assert [asdict(info) for info in session.snapshots()] == expected["snapshots"]
    assert_holds(session, loaded(folder, "full"))
    assert str(session.why("violin"))
    session.rollback(expected["snapshots"][-1]["number"])
    assert_goes_on(store)
    assert_whole(store)


@every_version
def test_a_database_moves_to_postgresql(folder, tmp_path, postgres_url):
    with Store(postgres_url) as store:
        opened(folder, tmp_path).copy_to(store)
        assert contents(session_in(store)) == loaded(folder, "expected")["contents"]["chat"]
        assert_goes_on(store)


@every_version
@pytest.mark.parametrize("kind", ["full", "compact"])
def test_a_snapshot_opens_whole(folder, kind, store):
    session = Session.restore(folder / f"{kind}.json", store=store)
    assert_holds(session, loaded(folder, kind))
    if kind == "full":
        assert contents(session) == loaded(folder, "expected")["contents"]["chat"]
    assert_goes_on(store)


def test_the_format_has_not_changed_without_a_new_sample(tmp_path):
    listing = "SELECT name, sql FROM sqlite_master ORDER BY name"

    def layout(store):
        return [(name, "".join((sql or "").split())) for name, sql in store._database._run(listing)]

    assert layout(opened(CURRENT, tmp_path)) == layout(Store())
    saved = loaded(CURRENT, "full")
    assert saved.keys() == Session().snapshot().keys()
    assert saved["version"] == snapshot_format.VERSION


def test_the_current_samples_use_every_table_and_field(tmp_path):
    def used(records):
        return {key for record in records for key, value in record.items() if value}

    tables = rows_of(opened(CURRENT, tmp_path))
    for name, rows in tables.items():
        assert used(rows) == set(schema.metadata.tables[f"ctxmode_{name}"].c.keys())
    states = [row["state"] for row in tables["sessions"]]
    frames = [frame for state in states for frame in state["frames"].values()]
    assert used(states) | {"system"} == {field.name for field in fields(session_rows.State)}
    assert any(state["system"] == 0 for state in states)
    assert used(frames) == {field.name for field in fields(Frame)}
    saved = loaded(CURRENT, "full")
    assert used(saved["messages"]) == snapshot_format.SavedMessage.model_fields.keys()
    assert used(saved["facts"]) == snapshot_format.SavedFact.model_fields.keys()
    assert used(saved["summaries"]) == snapshot_format.SavedSummary.model_fields.keys()
