"""What a finished run claims and delivers, after the things that models really do."""

import time

import pytest

import ua_agent
from tests.support.needs import need_image
from tests.support.repos import make_repo
from tests.support.scripted import ask, bash, submit
from tests.support.solving import CHANGE, CHECK, patch_of, solve, whole
from ua_agent.runs.store import all_runs


async def test_a_change_after_the_check_by_a_background_job_is_not_verified(server, repo):
    def submit_after_the_job(_):
        folder = all_runs()[0].workspace_folder
        time.sleep(0.3)  # Past the look that follows the check.
        (folder / "go").touch()
        while not (folder / "done").exists():
            time.sleep(0.02)
        return submit()

    job = bash("(until [ -e ../go ]; do sleep 0.02; done; echo broken > greet.py; touch ../done) &")
    server.script(main=[CHANGE, job, CHECK, submit_after_the_job])
    outcome = await solve(server, repo)
    assert "+broken" in patch_of(outcome)
    assert (outcome.verified, outcome.verification) == (False, "No check ran after the last change.")


@pytest.mark.parametrize(
    ("before", "after", "verified"),
    [
        ("touch repro.py run.log", ["rm repro.py", "rm run.log"], True),
        ("true", ["git stash", "python3 -c 'assert 0'", "git stash pop"], True),
        ("true", ["git stash"], False),
        ("touch __init__.py", ["rm __init__.py"], False),
        ("touch check_name.py; echo 'import check_name' >> greet.py", ["rm check_name.py"], False),
        ("touch repro.py", ["rm repro.py; echo '#' >> greet.py"], False),
    ],
)
async def test_a_check_holds_while_the_files_are_those_that_it_saw(server, repo, before, after, verified):
    server.script(main=[CHANGE, bash(before), CHECK, *map(bash, after), submit()])
    assert (await solve(server, repo)).verified == verified


@pytest.mark.parametrize(("tool", "barrier"), [("no_such_lint", False), ("cargo", True)])
async def test_a_missing_toolchain_is_a_barrier_and_a_missing_linter_is_not(server, tmp_path, tool, barrier):
    repo = make_repo(tmp_path / "declaring", {"Cargo.toml": "", "pyproject.toml": "dev = ['no_such_lint']"})
    server.script(main=[bash(tool), submit()])
    outcome = await solve(server, repo, sandbox="docker", image=need_image())
    assert (outcome.status, any("barrier" in warning for warning in outcome.warnings)) == ("done", barrier)


async def test_an_ignored_file_is_named_even_if_it_is_the_only_work(server, tmp_path):
    repo = make_repo(tmp_path / "ignoring", {".gitignore": "*.json\n"})
    server.script(main=[bash("echo 1 > fixture.json"), submit()])
    outcome = await solve(server, repo)
    assert (outcome.patch, outcome.warnings) == (None, ["Left out as build products or ignored files: fixture.json"])


async def test_commands_go_on_after_their_folder_is_moved(server, tmp_path):
    repo = make_repo(tmp_path / "nested", {"pkg/a.py": "1\n"})
    server.script(main=[bash("cd .. && git mv pkg lib"), ask("Keep it?"), bash("echo 2 >> lib/a.py"), submit()])
    outcome = await ua_agent.answer((await solve(server, repo / "pkg")).run_id, "Yes.")
    assert "ran at the top of the repository" in whole(server.seen("main")[-1])
    assert "+1\n+2\n" in patch_of(outcome)


async def test_main_is_told_that_a_stop_ended_its_background_jobs(server, repo):
    server.script(main=[bash("sleep 60 &"), ask("Which?"), ask("And then?"), submit()])
    run_id = (await solve(server, repo)).run_id
    await ua_agent.answer(run_id, "This.")
    await ua_agent.answer(run_id, "That.")
    assert whole(server.seen("main")[-1]).count("ended your background jobs") == 1
