import pytest

from tests.core.facts.talk import session_of


@pytest.mark.parametrize(
    ("rule", "ends"),
    [
        ("Always start with the weather for today.", False),
        ("Always give me a word for the day.", False),
        ("Always show the tides for the next three days.", False),
        ("Whenever I say hi, list what I have to do today.", False),
        ("Start your replies with the agenda for today.", False),
        ("Today's date must be at the top of all your answers.", False),
        ("每次都要告诉我未来三天的潮汐。", False),
        ("今天的天气每次都要放在开头。", False),
        ("For today, always answer in French.", True),
        ("Always answer in French until Friday.", True),
        ("Answer in French until Friday.", True),
        ("Always answer in French for the rest of the day.", True),
        ("Never call me for the next two hours.", True),
        ("今天一律用英文回答。", True),
    ],
)
def test_only_a_period_that_limits_the_rule_itself_ends_it(rule, ends):
    (fact,) = session_of(rule).facts()
    assert (fact.value, bool(fact.expires)) == (rule, ends)
