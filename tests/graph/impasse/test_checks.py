import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.graph.impasse.logs import edited, ran
from ua_agent.graph.impasse import verification
from ua_agent.graph.impasse.shell import parts

GREEN, RED = "3 passed in 0.02s", "1 failed, 2 passed in 0.02s"


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("pytest -q", GREEN),
        ("cd lib && PYTHONPATH=. timeout 60 .venv/bin/python -m pytest tests/test_a.py::test_b 2>&1", GREEN),
        ("uv run pytest | tail -5", GREEN),
        ("pytest -q; git status --short", f"{GREEN}\n M greet.py"),
        ("pytest -q && git diff", GREEN),
        ("(cd lib; pytest -q)", GREEN),
        ("bash -c 'pytest -q'", GREEN),
        ("python -m unittest 2>&1 | tail -3", "Ran 2 tests in 0.001s\n\nOK"),
        ("python repro.py", "Hello, Ann"),
        ("python repro.py; echo exit=$?", "exit=0"),
        ("python tests/runtests.py admin", "OK"),
        ("python3 -c \"import greet; assert greet.greet('A') != ''\"", ""),
        ("python - <<'EOF'\nimport greet\nassert greet.greet('a; b | c')\nEOF", ""),
        ("set -o pipefail; ./test.sh | tail", "fine"),
        ("set -e\npython repro.py\ngit diff", ""),
        ("sh test.sh", ""),
        ("python bin/test core", "tests finished: 26 passed"),
        ("python - <<'EOF'\nassert f()\nEOF\ngit status", " M greet.py"),
        ("node -e \"require('assert').equal(1, 1)\"", ""),
        ("npm test", ""),
        ("make -j2 check", ""),
        ("./gradlew test", ""),
        ("go test ./... | tail", "?   \ta\t[no test files]\nok  \tb\t0.01s"),
        ("cargo test", "test result: ok. 4 passed; 0 failed\nrunning 0 tests"),
        ("python server.py & pytest -q; kill %1; rm -f /tmp/log", GREEN),
        ("cat > /tmp/t.py <<EOF\nassert f()\nEOF\npython /tmp/t.py && rm /tmp/t.py", ""),
        (". .venv/bin/activate && pytest -q && ruff check .", GREEN),
        ("make test-unit", ""),
        ("npm --prefix web run -s test", ""),
        ("cargo --offline test", ""),
        ("env -u A timeout -k 5 60 python -W error -m pytest", GREEN),
        ("for n in 1 2; do pytest -q || exit 1; done", GREEN),
        ("gcc -o /tmp/t t.c && /tmp/t", ""),
    ],
)
def test_a_check_that_passed_verifies(command, output):
    verified, why = verification(edited() + ran(command, output) + ran("git diff"))
    assert verified
    assert command.split()[-1] in why


@pytest.mark.parametrize(
    ("command", "output", "code"),
    [
        ("pytest", RED, 1),
        ("pytest | tail -1", RED, 0),
        ("pytest | head -1", "test session starts", 0),
        ("pytest || true", RED, 0),
        ("pytest >/dev/null || echo '3 passed'", "3 passed", 0),
        ("pytest -q >/dev/null; echo OK", "OK", 0),
        ("true || pytest", "", 0),
        ("pytest &", "", 0),
        ("! pytest", RED, 0),
        ("echo pytest", "pytest", 0),
        ("echo 'x && pytest'", "x && pytest", 0),
        ("ls # && pytest", "", 0),
        ("cat <<EOF\npytest\nEOF", "pytest", 0),
        ("grep -r pytest .", GREEN, 0),
        ("pytest --version", "pytest 8", 0),
        ("pytest --collect-only", "3 tests collected", 0),
        ("pytest -k nothing | tail", "no tests ran in 0.01s", 0),
        ("pytest -q", "3 skipped in 0.01s", 0),
        ("python -m unittest", "Ran 0 tests in 0.000s\n\nOK", 0),
        ("python -m unittest", "Ran 2 tests in 0.000s\n\nOK (skipped=2)", 0),
        ("go test ./...", "?   \ta\t[no test files]", 0),
        ("python -m py_compile greet.py", "", 0),
        ("python -m pip list", "", 0),
        ("python setup.py build", "", 0),
        ("python -c 'print(1)'", "1", 0),
        ("python repro.py | tail", "", 0),
        ("python repro.py; echo $?", "10", 0),
        ("python repro.py", "FAIL: wrong greeting", 0),
        ("python greet.py", "", 0),
        ("python -c 'assert f()'; git status", "Traceback (most recent call last):", 0),
        ("python -c 'assert f()' 2>/dev/null; git status", "", 0),
        ("python -c 'assert f()'; git status", "bash: python: command not found", 0),
        ("python -c 'import sys; sys.exit(f())'; git status", "", 0),
        ("/usr/bin/ls", "", 0),
        ("bash scripts/lint.sh", "clean", 0),
        ("node --test --test-name-pattern=none", "ok 1 - a # SKIP\n# tests 1\n# pass 0\n# skipped 1", 0),
        ("git stash && pytest | tail -3; git stash pop", GREEN, 0),
        ("cp a.py /tmp/a && git checkout a.py && pytest && mv /tmp/a a.py", GREEN, 0),
        ("git worktree add -q /tmp/base HEAD && cd /tmp/base && pytest", GREEN, 0),
        ('d=$(mktemp -d); git archive HEAD | tar -x -C "$d"; cd "$d" && pytest', GREEN, 0),
    ],
)
def test_what_only_looks_like_a_pass_does_not_verify(command, output, code):
    assert not verification(edited() + ran(command, output, code))[0]


def test_the_check_must_follow_the_last_change():
    assert verification(ran("pytest", GREEN) + edited()) == (False, "No check ran after the last change.")


def test_a_later_red_run_undoes_a_green_one():
    verified, why = verification(edited() + ran("pytest a.py", GREEN) + ran("pytest", RED, 1))
    assert not verified
    assert "`pytest`" in why


def test_a_red_suite_is_not_outweighed_by_a_script_and_is_named_beside_a_narrower_pass():
    red = edited() + ran("pytest", RED, 1)
    assert not verification(red + ran("python repro.py", "fine"))[0]
    assert verification(red + ran("pytest a.py", GREEN)) == (True, "`pytest a.py` passed, but `pytest` did not.")
    assert verification(red + ran("pytest", GREEN)) == (True, "`pytest` passed.")


@pytest.mark.parametrize(
    ("command", "verified"),
    [
        ("sed -i s/a/b/ greet.py && pytest | tail", True),
        ("cat > test_a.py <<EOF\nassert True\nEOF\npython test_a.py", True),
        ("pytest && sed -i s/a/b/ greet.py", False),
        ("python fix.py", False),
        ("python /tmp/fix_tests.py", False),
        ("python scripts/update_test.py", False),
        ("python tests/build_data.py", False),
        ("sed -i s/a/b/ greet.py && ./run_tests.sh", True),
        ("sed -i s/a/b/ a.js && node lib/a.test.js", True),
        ("python - <<EOF\nassert 'a' in text\npath.write_text(text)\nEOF", False),
    ],
)
def test_a_command_that_edits_verifies_only_if_it_checks_last(command, verified):
    assert verification(ran("pytest", GREEN) + ran(command, GREEN, changed=True))[0] == verified


def test_a_check_in_another_checkout_neither_verifies_nor_spoils():
    log = edited() + ran("git clone . /tmp/old")
    assert not verification(log + ran("cd /tmp/old && pytest", GREEN))[0]
    assert verification(log + ran("pytest", GREEN) + ran("cd /tmp/old && pytest", RED, 1))[0]


def test_absurd_nesting_is_no_check_and_no_crash():
    assert not verification(ran("sh -c " * 3000 + "pytest", GREEN))[0]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("ab '\"\\;|&()<>#\n$=E", max_size=40))
def test_any_text_splits_and_a_quoted_one_stays_whole(text):
    assert all(part.before in (";", "&", "|", "&&", "||") for part in parts(text))
    assert len(parts("echo '" + text.replace("'", "") + "'")) == 1
