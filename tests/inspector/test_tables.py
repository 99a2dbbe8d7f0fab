from html.parser import HTMLParser

from ctxmode import Note, Report, Session
from ctxmode.assembly.rendering import text_table

ODD = "rule: <img src=x>\x1b[2J\ud83d"


def report(*notes):
    sections = {"system": 100, "history": 1400}
    return Report("auto", 1500, 4000, 4000, sections, list(notes), history_tokens=9000)


def test_a_report_prints_as_a_table():
    assert str(report(Note("left out", ODD, "there is no room", setting="window"))) == (
        "1,500 of 4,000 tokens in auto mode. The whole log has 9,000.\n\n"
        "section  tokens  of budget\n"
        "system      100         2%\n"
        "history   1,400        35%\n"
        "total     1,500        38%\n\n"
        "action    what                            setting  why\n"
        "left out  rule: <img src=x>\\x1b[2J\\ud83d  window   there is no room"
    )


def test_many_notes_with_one_reason_are_counted():
    notes = [Note("folded", f"message {n}", "it is old") for n in range(30)]
    printed = str(report(*notes, Note("clipped", "message 30", "it is long")))
    assert "27 more notes like these" in printed and "message 30" in printed


def test_chinese_takes_two_columns():
    assert text_table([["汤圆", "a"], ["cat", "b"]]) == "汤圆  a\ncat   b"


def test_a_notebook_gets_tables_in_which_text_stays_text():
    tags, texts = set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.handle_data = texts.append
    parser.feed(report(Note("left out", ODD, "there is no room"))._repr_html_())
    assert tags == {"p", "table", "thead", "tbody", "tr", "th", "td"}
    assert {"1,400", "rule: <img src=x>\\x1b[2J\\ud83d"} <= set(texts)


def test_the_repr_of_a_prompt_is_one_short_line():
    prompt = Session().assemble("word " * 500)
    assert repr(prompt) == f"<Prompt: 1 message, {prompt.tokens} of 6,554 tokens>"
    assert len(repr(prompt.report)) < 60
