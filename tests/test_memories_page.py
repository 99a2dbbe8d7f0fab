import re
import subprocess
import sys
from pathlib import Path

import pytest
import requests

EXAMPLE = Path(__file__).parents[1] / "examples" / "memories_page.py"


@pytest.fixture
def address():
    command = [sys.executable, EXAMPLE, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def test_a_user_reads_adds_edits_and_deletes_their_memories(address):
    browser = requests.Session()
    browser.trust_env = False
    page = browser.get(address).content.decode()
    assert all(words in page for words in ("hostel", "Bergen", "花生"))
    token = re.search(r'name="token" value="(\w+)"', page)[1]
    hostel, bergen, _ = re.findall(r'name="id" value="(\w+)"', page)

    def post(**form):
        return browser.post(address, {"token": token} | form)

    post(action="delete", id=hostel)
    post(action="save", id=bergen, text="I live in Oslo.")
    page = post(action="add", text='Call me "<b>Ana</b>".').text
    assert "Oslo" in page and "&lt;b&gt;Ana" in page
    assert not any(words in page for words in ("hostel", "Bergen", "<b>"))
    assert post(action="add", text=" ").status_code == 400
    assert post(action="delete", id=bergen, token="forged").status_code == 400
    assert "Oslo" in browser.get(address).text
