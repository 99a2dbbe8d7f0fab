import pytest

from ctxmode.summary.tongues import tongue_of


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Looked at the 图书馆 again on walk 7", "en"),
        ("把 deploy script 改成 docker compose", "zh"),
        ("报错是 the file is not in the path，怎么办才好呢", "zh"),
        ("来週の会議は金曜日にします", "ja"),
    ],
)
def test_words_in_another_script_do_not_change_the_language(text, expected):
    assert tongue_of(text) == expected
