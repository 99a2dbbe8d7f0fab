import subprocess
import sys
from pathlib import Path

import pytest

from ctxmode import Session, __version__
from ctxmode.cli import main

READING = [
    ("facts", "a1"),
    ("why", "a1", "text"),
    ("report", "a1"),
    ("export", "a1"),
    ("forget", "a1", "--all", "--yes"),
]


def test_the_module_runs_as_the_command():
    done = subprocess.run([sys.executable, "-m", "ctxmode", "--version"], capture_output=True)
    assert done.stdout.decode().strip() == f"ctxmode, version {__version__}"


def test_importing_the_library_leaves_the_command_lines_libraries_alone():
    code = "import sys, ctxmode; print({'click', 'rich', 'jinja2'} & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.strip() == "set()"


COMMANDS = {
    **main.commands,
    **{f"memory {name}": one for name, one in main.commands["memory"].commands.items()},
}


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_option_has_help(ctxmode, name):
    assert f" {name} " in ctxmode(*name.split(), "--help")
    options = [p for p in COMMANDS[name].params if p.param_type_name == "option"]
    assert all(option.help for option in options)


@pytest.mark.parametrize(
    "command", [*READING, ("sessions",), ("copy", "other.db"), ("backup", "other.db")], ids=str
)
def test_reading_creates_no_store(ctxmode, command):
    before = set(Path().iterdir())
    assert "typo.db" in ctxmode.error(command[0], "typo.db", *command[1:])
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize("command", READING, ids=str)
def test_reading_creates_no_session(ctxmode, store, command):
    error = ctxmode.error(command[0], "chats.db", "a1x", *command[2:])
    assert "no session 'a1x'" in error and "Did you mean 'a1'?" in error
    assert len(store.sessions()) == 3


def test_a_file_that_is_no_database_is_named_and_left_alone(ctxmode):
    before = Path("trip.jsonl").read_bytes()
    assert "trip.jsonl" in ctxmode.error("sessions", "trip.jsonl")
    assert Path("trip.jsonl").read_bytes() == before


@pytest.mark.parametrize(
    "command", [("facts",), ("facts", "--json"), ("why", "shout"), ("export",)], ids=str
)
def test_conversation_text_is_shown_and_not_obeyed(ctxmode, store, command):
    value = "[bold]shout[/bold] \x1b]0;title\x07 \x9b2J \u202e \ud83d 汤圆"
    session = Session("odd", store=store)
    session.pin("key", value)
    session.add({"role": "user", "content": value})
    printed = ctxmode(command[0], "chats.db", "odd", *command[1:], color=True)
    assert "[bold]shout[/bold]" in printed and "\\ud83d 汤圆" in printed
    assert not {"\x07", "\x9b", "\u202e"} & set(printed) and "\x1b]" not in printed
    assert ctxmode.json("facts", "chats.db", "odd")[0]["value"] == value
