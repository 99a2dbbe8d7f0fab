import json
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from ctxmode import Session, Store
from ctxmode.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples" / "data"


class Shell:
    def run(self, *arguments, code=0, **options):
        result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False, **options)
        assert result.exit_code == code, result.output
        return result

    def __call__(self, *arguments, **options):
        return self.run(*arguments, **options).stdout

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout_bytes)

    def error(self, *arguments, code=1, **options):
        return self.run(*arguments, code=code, **options).stderr


@pytest.fixture
def ctxmode(tmp_path, monkeypatch):
    """Runs a command, in an empty folder with the example files."""
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    return Shell()


@pytest.fixture
def store(ctxmode):
    """chats.db, with two sessions of one user and one of another."""
    with Store("chats.db") as store:
        said = {
            ("a1", "ana"): [
                "Never text me. The deadline is 3 May.",
                "The deadline moved to 9 May.",
            ],
            ("a2", "ana"): ["我的猫叫汤圆。"],
            ("b1", "ben"): ["Hello."],
        }
        for (name, user), texts in said.items():
            session = Session(name, store=store, user=user)
            for text in texts:
                session.add({"role": "user", "content": text})
                session.assemble()
                session.add({"role": "assistant", "content": "Noted."})
        yield store
