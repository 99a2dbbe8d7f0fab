import subprocess
import sys
from pathlib import Path

from tests.support.server import ChatServer

DEMO = Path(__file__).parents[1] / "examples" / "demo.py"


def test_the_demo_runs_against_a_server_and_its_early_rule_is_in_every_prompt():
    with ChatServer(lambda request: "There is a good deal to see. " * 4, window=1200) as server:
        command = [sys.executable, DEMO, "--base-url", server.url, "--model", "any"]
        run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert not server.refused
    assert len(server.requests) == 52
    assert all("Never text me; email only." in request.text for request in server.requests)
