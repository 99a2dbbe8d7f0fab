import runpy
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "supervisor.py"


def test_subagents_are_told_of_the_allergy_and_their_briefs_teach_nothing(capsys):
    runpy.run_path(str(EXAMPLE))
    _, dining, trains, remembered = capsys.readouterr().out.split("--- what ")
    assert "I am allergic to peanuts." in dining
    assert "I am allergic to peanuts." in trains
    assert "one line" not in trains
    assert "I am allergic to peanuts." in remembered
    assert "one line" not in remembered
