"""The programs in each release's manual, notebooks and examples still run.

They are kept as that release had them. Only an upgrade step in the changelog may change one.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
UPGRADES = {}


@pytest.mark.parametrize("program", sorted(HERE.glob("*/*.txt")), ids=lambda path: path.stem)
def test_a_released_program_runs(program, tmp_path):
    code = program.read_text("utf-8")
    for old, new in UPGRADES.get(program.stem, ()):
        assert old in code
        code = code.replace(old, new)
    shutil.copytree(HERE.parents[1] / "examples", tmp_path / "examples")
    (tmp_path / "program.py").write_text(code, "utf-8")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    settings = os.environ | {"PATH": path, "MPLBACKEND": "agg"}
    run = subprocess.run(
        [sys.executable, "program.py"], cwd=tmp_path, env=settings, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr
