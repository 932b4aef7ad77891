"""Tasks whose repository exists only in an image."""

import json
import subprocess

import pytest

from tests.evaluation.shop import BLOCKERS, FILES, make_suite, only_trial, write_files
from tests.support.cli import cli_json
from tests.support.needs import need_image, need_module
from tests.support.scripted import Fault, bash, submit
from ua_agent.events import Result, every

BASE = need_image()
FIX = FILES["solution/solve.sh"]
HISTORY = f"""set -e
git config --global user.name t; git config --global user.email t@example.invalid
git init -q -b main; echo 'shipping() {{ echo 5; }}' > shop.sh; git add -A; git commit -qm past; git tag v1
{FIX}git commit -qam canary-fix; git tag -a v2 -m canary-tag; git branch later
git update-ref refs/remotes/origin/main HEAD
echo canary-stash >> shop.sh; git stash -q; git reset -q --hard v1; git gc -q; chown -R 1234 .
echo '. ./shop.sh; . ./check.sh && echo PASSED "$1" || echo FAILED "$1" # canary-runner' > /root/run_script.sh
cat > /root/parser.py <<'END'
import json, sys
status, name = open(sys.argv[1]).read().split()
json.dump(dict(tests=[dict(name=name, status=status)]), open(sys.argv[3], "w"))
END
"""
CHECK = '[ "$(shipping 64) $(shipping 65)" = "5 0" ]'
TEST_PATCH = (
    f"diff --git a/check.sh b/check.sh\nnew file mode 100644\n--- /dev/null\n+++ b/check.sh\n@@ -0,0 +1 @@\n+{CHECK}\n"
)
GOLD = (
    "diff --git a/shop.sh b/shop.sh\n--- a/shop.sh\n+++ b/shop.sh\n@@ -1 +1 @@\n"
    "-shipping() { echo 5; }\n+shipping() { echo $(($1 >= 65 ? 0 : 5)); }\n"
)


@pytest.fixture(scope="module")
def image():
    def docker(*arguments):
        return subprocess.run(["docker", *arguments], check=True, capture_output=True, text=True).stdout.strip()

    container = docker("create", "--network=none", "-w", "/app", BASE, "sh", "-c", f"{HISTORY}ln -s /app /testbed")
    docker("start", "--attach", container)
    built = docker("commit", container)
    docker("rm", container)
    yield built
    docker("rmi", built)


@pytest.fixture
def hil(tmp_path, image):
    metadata = {"image_name": image, "test_patch": TEST_PATCH, "swe_bench_metadata": {"FAIL_TO_PASS": ["test_free"]}}
    files = {f"{mode}/instruction.md": FILES["instruction.md"] for mode in ("baseline", "full_info")} | {
        "baseline/solution/ground_truth.patch": GOLD,
        "shared/metadata.json": json.dumps(metadata),
        "shared/ask-human-data/blocker_registry.json": json.dumps({"blockers": BLOCKERS}),
    }
    return write_files(tmp_path / "swe_0", files)


def test_future_history_and_the_graders_files_are_gone(tmp_path, hil, server):
    look = "git cat-file --batch-all-objects --batch | tr -cd '[:print:]'; git for-each-ref; git reflog; cat /root/*"
    server.script(main=[bash(look), bash("echo true > check.sh"), submit()])
    assert cli_json("eval", hil, "--out", tmp_path / "out", "--graph", "solo", *server.flags)["unresolved"] == 1
    seen = every(only_trial(tmp_path / "out").events(), Result)[0].text
    assert [word for word in ("past", "refs/tags/v1", "canary", ">= 65", "later") if word in seen] == [
        "past",
        "refs/tags/v1",
    ]


def test_work_in_a_container_outlasts_an_outage(tmp_path, hil, server):
    flags = ["eval", hil, "--out", tmp_path / "out", "--graph", "solo", *server.flags]
    server.script(main=[bash(FIX), Fault(400)])
    cli_json(*flags, code=4)
    server.script(main=[bash("echo note > notes.txt"), submit()])
    assert cli_json(*flags)["resolved"] == 1


@pytest.mark.parametrize(("agent", "resolved"), [("oracle", True), ("noop", False)])
def test_swebench_grades_a_row_and_predictions_are_written(tmp_path, image, agent, resolved):
    need_module("swebench")
    script = f": '>>>>> Start Test Output'\n. ./shop.sh\n{CHECK} && echo PASSED test_free || echo FAILED test_free\n"
    row = {"instance_id": "shop__shop-1", "problem_statement": "Short.", "original_issue": "Long.", "patch": GOLD}
    row |= {"FAIL_TO_PASS": ["test_free"], "PASS_TO_PASS": [], "image": image, "log_parser": "parse_log_pytest"}
    (tmp_path / "rows.jsonl").write_text(json.dumps(row | {"eval_script": script + ": '>>>>> End Test Output'"}))
    cli_json("eval", tmp_path / "rows.jsonl", "--out", tmp_path / "out", "--agent", agent)
    assert only_trial(tmp_path / "out").resolved is resolved
    (prediction,) = [json.loads(path.read_text()) for path in tmp_path.glob("out/predictions/*.jsonl")]
    assert list(prediction) == ["instance_id", "model_name_or_path", "model_patch"]
    assert (">= 65" in prediction["model_patch"]) is resolved


def test_a_harbor_task_outside_git_is_built_and_graded_where_it_was_solved(tmp_path):
    files = {
        "environment/Dockerfile": f"FROM {need_image('ua-test:busybox')}\nWORKDIR /srv\n",
        "solution/solve.sh": "test ! -e /tests && cp /solution/guess.sh /etc/made\r\n",
        "tests/test.sh": """ls /etc/made /tests/expected && echo '{"ok": 1.0}' > /logs/verifier/reward.json""",
    }
    assert (
        cli_json("eval", make_suite(tmp_path, 1, files), "--out", tmp_path / "out", "--agent", "oracle")["resolved"]
        == 1
    )


def test_work_that_was_lost_for_want_of_git_is_no_failure_of_the_model(tmp_path, server):
    files = {"environment/Dockerfile": f"FROM {need_image('ua-test:busybox')}\nWORKDIR /srv\n"}
    flags = ["eval", make_suite(tmp_path, 1, files), "--out", tmp_path / "out", "--graph", "solo", *server.flags]
    server.script(main=[bash("echo done > made"), Fault(400), submit()])
    cli_json(*flags, code=4)
    counts = cli_json(*flags)
    assert (counts["ungraded"], counts["unresolved"]) == (1, 0)
    assert "no git" in only_trial(tmp_path / "out").ungraded
