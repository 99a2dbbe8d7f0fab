import runpy
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "rag_query_engine.py"


@pytest.mark.parametrize("scripted", [True, False])
def test_the_query_engine_example(server, monkeypatch, capsys, scripted):
    monkeypatch.setattr("sys.argv", ["example", *([] if scripted else ["--base-url", server.url])])
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    ana, bo = capsys.readouterr().out.partition("ana on friday")[2].split("bo on saturday")
    assert "miles" in ana and "miles" not in bo
    assert scripted or ["miles" in r.text for r in server.requests] == [True, True, True, False]
