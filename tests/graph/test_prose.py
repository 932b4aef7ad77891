import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ua_agent.graph.prose import questions_in


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Done. Anything else?", []),
        ("Matches `colou?r` and /items?page=2 now.", []),
        ("```\nok = input('Sure?')\nreally?\n```", []),
        ("Two points:\n1. **Which port?**\n- Keep a flag, e.g. --old?", ["Which port?", "Keep a flag, e.g. --old?"]),
        ("Please confirm the date format.", ["Please confirm the date format."]),
        ("1. **Which port?** I would take 80.", ["Which port?"]),
        ("Should I delete any other tables?", ["Should I delete any other tables?"]),
        ("Should this help text be translated?", ["Should this help text be translated?"]),
        ("Does that help? Any other questions?", []),
        ("Changed it to `WHERE id = ? AND a = ?` and `x ?? 5`. It now uses ? so errors propagate.", []),
        ('It now asks "Overwrite it? [y/N]" and raises ValueError("Please provide a name").', []),
        ("**What was wrong?**\nThe sign.", []),
        ("Should `a ? b : c` stay?", ["Should `a ? b : c` stay?"]),
        ("Should I delete anything else besides the cache?", ["Should I delete anything else besides the cache?"]),
        ("Done. (Do you want a flag?) Bye.", ["(Do you want a flag?)"]),
        ("**User:** yes. And then?", []),
    ],
)
def test_questions_are_told_from_other_prose(text, found):
    assert questions_in(text) == found


@pytest.mark.parametrize(
    "text",
    [
        "This deletes pkg/. Should I proceed?",
        "1. Keep a week\n2. Keep a year\n\nWhich do you prefer?",
        "Before I go on, which of these do you want:\n- JSON\n- CSV",
        "There are two old tables. Should I drop them?",
    ],
)
def test_a_question_that_leans_on_other_words_keeps_them(text):
    assert questions_in(text) == [text]


def test_wondering_aloud_does_not_hold_an_action():
    assert questions_in("Why does it fail? I need to know the type.", acting=True) == []
    assert questions_in("OK, so where is it called? What should it return? Let me check.", acting=True) == []
    assert questions_in("Why does it fail? The type is wrong.", acting=True, committing=True) == []


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(st.sampled_from("ab ?.!\n*-1"), max_size=60))
def test_a_question_is_found_after_any_prose_and_none_is_invented(prose):
    text = f"{prose}\nWhich port do you want?"
    found = questions_in(text)
    assert found[-1] == "Which port do you want?"
    assert all(question in text for question in found)
