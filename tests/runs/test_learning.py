"""Which answers serve again, in the same run and in later ones."""

import pytest

import ua_agent
from tests.support.scripted import ask, call, say, submit
from tests.support.solving import Person, solve, whole
from ua_agent.runs.memory import forget, remembered

KEEP = "How long are exports kept?"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (say("I will fix the sign. Should I proceed?"), say("This deletes pkg/. Should I proceed?")),
        (ask("Should I proceed?"), ask("Should I proceed?")),
        (ask("Should the variable override the file?"), ask("Should the file override the variable?")),
    ],
)
async def test_an_answer_is_not_given_to_another_question(server, repo, first, second):
    server.script(main=[first, second, submit()])
    assert (await solve(server, repo, user=Person("Yes"))).status == "waiting"


@pytest.mark.parametrize(("question", "answer", "status"), [(KEEP, "30 days", "done"), ("Drop it?", "yes", "waiting")])
async def test_a_later_run_gets_a_remembered_answer_but_no_old_permission(server, repo, question, answer, status):
    server.script(main=[ask(question), submit()] * 2)
    await solve(server, repo, user=Person(answer))
    assert (await solve(server, repo)).status == status


async def test_an_answer_that_points_at_an_option_is_kept_with_them(server, repo):
    server.script(main=[call("ask", questions=[{"text": KEEP, "options": ["A week", "A year"]}]), submit()])
    await solve(server, repo, user=Person("the second"))
    assert remembered(repo)[0].question == f"{KEEP} (1) A week (2) A year"
    assert f"Q1. {KEEP} (1) A week (2) A year" in whole(server.seen("intent")[-1])


async def test_a_correction_reaches_later_runs_but_revives_nothing_forgotten(server, repo):
    server.script(main=[ask(KEEP, "Which format?"), submit(), submit(), submit()])
    run_id = (await solve(server, repo, user=Person("30 days", "CSV"))).run_id
    forget(repo, ["D2"])
    await ua_agent.resume(run_id, "Sorry, make it 90.")
    await solve(server, repo)
    assert "30 days (Said later, and wins where it differs: Sorry, make it 90.)" in whole(server.seen("main")[-1])
    assert len(remembered(repo)) == 1
