"""From format 1, on both databases. The release that wrote that format wrote the samples."""

import os
import shutil
import signal
from pathlib import Path

from sqlalchemy import BigInteger, Double, Float, LargeBinary, MetaData, create_engine, select

from ctxmode import Store
from ctxmode.runtime import rederiving
from ctxmode.store import migration
from ctxmode.store.database import url_of
from tests.store.tables import assert_whole, rows_of
from tests.store.talk import session_in, shown
from tests.store.test_formats import assert_goes_on, assert_has_contents, loaded
from tests.store.workers import fork

V1 = Path(__file__).with_name("formats") / "v1"


def laid_out(sample, location, tmp_path):
    """The sample where the store is, still in format 1."""
    if isinstance(location, Path):
        return shutil.copyfile(V1 / sample, location)
    source = create_engine(url_of(shutil.copyfile(V1 / sample, tmp_path / sample)))
    target, tables = create_engine(url_of(location)), MetaData()
    tables.reflect(source)
    for column in (column for table in tables.tables.values() for column in table.c):
        kind = column.type.as_generic()
        column.type = Double() if isinstance(kind, Float) else kind
        if isinstance(kind, LargeBinary):
            column.type = LargeBinary()
    tables.tables["ctxmode_sessions"].c.id.type = BigInteger()
    with source.connect() as old, target.begin() as new:
        tables.create_all(new)
        for table in tables.sorted_tables:
            if rows := old.execute(select(table)).mappings().all():
                new.execute(table.insert(), [dict(row) for row in rows])
        new.exec_driver_sql("SELECT setval('ctxmode_sessions_id_seq', 100)")
    source.dispose()
    target.dispose()
    return location


def test_a_database_migrates_whole(location, tmp_path):
    with Store(laid_out("store.sqlite", location, tmp_path)) as store:
        for name, held in loaded(V1, "expected")["contents"].items():
            assert_has_contents(store.session(name), held)
        assert_goes_on(store)
        assert_whole(store)


def test_a_migration_that_is_killed_can_be_run_again(location, tmp_path, monkeypatch):
    laid_out("decisions.sqlite", location, tmp_path)
    convert = migration._convert

    def die(*arguments):
        convert(*arguments)
        os.kill(os.getpid(), signal.SIGKILL)

    with monkeypatch.context() as patch:
        patch.setattr(migration, "_convert", die)
        (worker := fork.Process(target=Store, args=(location,))).start()
    worker.join()
    assert worker.exitcode == -signal.SIGKILL
    with Store(location) as store:
        assert len(store.sessions()) == 4
        assert "British English" in shown(session_in(store, "new", user="ana"))
        assert_whole(store)


def test_pins_and_retirements_stay_and_the_rest_is_judged_again(location, tmp_path):
    with Store(laid_out("decisions.sqlite", location, tmp_path)) as store:
        ids = {row["body"]["value"]: row["body"]["id"] for row in rows_of(store)["facts"]}
        prompt = shown(session_in(store, "new", user="ana"), "Why is the sky blue?")
        for kept in ("British English", "peanuts", "14C", "Never suggest night flights."):
            assert kept in prompt
        for gone in ("emojis", "Ibis", "suggest flights", "confirmation", "555-0142", "rule:9"):
            assert gone not in prompt
        now = {fact.value: fact.id for fact in store.user("ana").facts()}
        assert now["Always answer in British English."] == ids["Always answer in British English."]
        assert "table: 7" in shown(session_in(store, "guest"))


def test_old_sessions_are_judged_again_a_bounded_step_at_a_time(path, tmp_path, monkeypatch):
    monkeypatch.setattr(rederiving, "MESSAGES_A_CALL", 1)
    store = Store(laid_out("decisions.sqlite", path, tmp_path))
    waiting = []
    for _ in range(4):
        assert "British English" in shown(session_in(store, "new", user="ana"))
        own = (row for row in rows_of(store)["sessions"] if row["owner"])
        waiting.append(sum(row["facts_version"] == 1 for row in own))
    assert waiting == [2, 1, 0, 0]
