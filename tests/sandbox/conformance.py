"""What every `Sandbox` must do. Subclass `Conformance` as `Test…` and supply the fixture `sandbox`.

It is started, on Linux, in a writable folder, and the fixture closes it.
"""

import asyncio
import errno
import random
import re
import secrets

import pytest

from ua_agent.protocols import OUTPUT_LIMIT, Execution, Sandbox


def sleeper():
    """A command that no other process on the machine is running."""
    return f"sleep {100_000 + secrets.randbelow(10**8)}"


async def count(sandbox, command):
    script = f"cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\\0' ' ' | grep -o '[s]{command[1:]} ' | wc -l"
    return int((await sandbox.run(script, 60)).output)


async def until(check):
    async with asyncio.timeout(30):
        while not await check():
            await asyncio.sleep(0.02)


async def gone(sandbox, command):
    return await count(sandbox, command) == 0


async def refusal(operation):
    with pytest.raises(OSError) as caught:
        await operation
    return caught.value


class Conformance:
    flood = 9_000_000

    async def test_commands_get_a_fresh_shell(self, sandbox):
        assert isinstance(sandbox, Sandbox)
        start = await sandbox.run("pwd", 60)
        ran = await sandbox.run("export A=1; cd /; echo a; echo b >&2; echo c >/dev/stderr; printf d; exit 3", 60)
        assert ran == Execution(3, "a\nb\nc\nd")
        assert await sandbox.run('printf %s "$A$1"; pwd', 60) == start
        assert await sandbox.run("", 60) == Execution(0, "")
        assert (await sandbox.run("echo 'unclosed", 60)).exit_code == 2
        assert (await sandbox.run("echo \0", 60)).exit_code == 126
        assert "at most" in (await sandbox.run("#" * 200_000, 60)).output

    async def test_nothing_waits_for_a_person(self, sandbox):
        ran = await sandbox.run('cat; read x; [ -t 1 ]; echo $? $PAGER $GIT_PAGER; "$EDITOR" file', 60)
        assert ran == Execution(1, "1 cat cat\n")

    async def test_signals_are_not_ignored(self, sandbox):
        ran = await sandbox.run("sh -c 'trap \"echo caught\" INT; kill -INT $$'; yes | head -n 1", 60)
        assert ran.output == "caught\ny\n"

    async def test_any_text_arrives_unchanged(self, sandbox):
        chance = random.Random(0)
        parts = [*"'\"\\\n\r\t $`!*;#%\x01\x1e\x7f\x81é字😀", "$ua_nl", "$(exit)", "\\n", "{{ x }}"]
        for _ in range(3):
            text = "".join(chance.choices(parts, k=300))
            assert (await sandbox.run(f"cat <<'END'\n{text}.\nEND", 60)).output == f"{text}.\n"
            name = "-" + text[:40]
            await sandbox.write(name, text.encode())
            assert await sandbox.read(name) == text.encode()

    async def test_background_jobs_neither_block_nor_die_nor_leak_output(self, sandbox):
        plain, detached = sleeper(), sleeper()
        chatter = "(until [ -e go ]; do echo noise; sleep 0.02; done; seq 100000 && touch finished) &"
        assert not (await sandbox.run(f"{plain} & setsid {detached} & {chatter}", 60)).timed_out
        assert (await sandbox.run("sleep 0.1; echo quiet", 60)).output == "quiet\n"
        assert (await sandbox.run("sleep 60", 0.1)).timed_out
        assert await sandbox.run("touch go; until [ -e finished ]; do sleep 0.02; done", 30) == Execution(0, "")
        assert await count(sandbox, plain) and await count(sandbox, detached)
        await sandbox.close()
        await sandbox.start()
        assert await gone(sandbox, plain) and await gone(sandbox, detached)

    async def test_a_timeout_kills_the_children_and_keeps_the_output(self, sandbox):
        job = sleeper()
        ran = await sandbox.run(f"printf 'so far'; trap '' TERM; (setsid {job} &); env -i {job} & {job}", 1)
        assert ran == Execution(124, "so far", timed_out=True)
        await until(lambda: gone(sandbox, job))

    async def test_cancelling_kills_the_command(self, sandbox):
        job = sleeper()
        running = asyncio.create_task(sandbox.run(f"echo old; {job}", 600))
        await asyncio.sleep(0.5)
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running
        assert await sandbox.run("echo new", 60) == Execution(0, "new\n")
        await until(lambda: gone(sandbox, job))

    async def test_cancelling_at_any_moment_leaves_it_usable(self, sandbox):
        chance, data = random.Random(1), b"exit\n" * 100_000
        await sandbox.write("file", data)
        for _ in range(3):
            for work in (sandbox.run("seq 50000", 60), sandbox.write("file", data), sandbox.read("file")):
                task = asyncio.create_task(work)
                await asyncio.sleep(chance.random() / 100)
                task.cancel()
                await asyncio.wait([task])
        assert await sandbox.read("file") == data

    async def test_long_output_gives_both_ends_and_a_path(self, sandbox):
        output = (await sandbox.run("seq 100000", 60)).output
        assert len(output) <= OUTPUT_LIMIT
        assert output.startswith("1\n2\n") and output.endswith("99999\n100000\n")
        path = re.search(r"in (/\S+)]", output)[1]
        assert (await sandbox.run(f"seq 100000 | cmp - {path}", 60)).exit_code == 0

    async def test_huge_and_endless_output_is_bounded(self, sandbox):
        ran = await sandbox.run(f"echo first; head -c {self.flood} /dev/zero; echo last", 200)
        assert ran.output.startswith("first\n") and ran.output.endswith("last\n")
        assert str(self.flood + 11) in ran.output
        path = re.search(r"in (/\S+)]", ran.output)[1]
        assert int((await sandbox.run(f"wc -c <{path}", 60)).output) < 8_100_000
        endless = await sandbox.run("yes", 0.5)
        assert endless.timed_out and endless.output.startswith("y\ny\n") and len(endless.output) <= OUTPUT_LIMIT

    async def test_a_command_cannot_garble_the_channel(self, sandbox):
        for command in ("kill -9 $$", "kill -9 $PPID", "kill -9 0"):
            assert (await sandbox.run(command, 60)).exit_code == 137
        forged = "0123456789abcdef01234567 000"
        ran = await sandbox.run(f"printf '{forged}\\036\\377\\n'; {{ read x <&3; }} 2>/dev/null; exec >&-; exit 5", 60)
        assert ran == Execution(5, f"{forged}\x1e\ufffd\n")

    async def test_a_job_that_kills_the_waiting_shell_costs_no_command(self, sandbox):
        others = 'grep -l "UA_JOB=${UA_JOB%%.*}" /proc/[0-9]*/environ 2>/dev/null | xargs grep -L "UA_JOB=$UA_JOB"'
        killer = f"until pid=$({others} | grep ^/proc | cut -d/ -f3); kill -9 $pid; do sleep 0.05; done"
        await sandbox.run(f"({killer}) >/dev/null 2>&1 &", 60)
        await asyncio.sleep(1)
        assert await sandbox.run("echo once >> file; cat file", 60) == Execution(0, "once\n")

    async def test_a_shell_that_waited_behaves_as_a_new_one(self, sandbox):
        await sandbox.run("true", 60)
        await asyncio.sleep(1.1)
        ran = await sandbox.run('echo $((SECONDS)); env | grep -c ^ua[_=]; grep -cF "$PWD" /proc/$$/cmdline', 60)
        assert ran.output == "0\n0\n0\n"
        assert (await sandbox.run('true\n[ -z "$BASH" ] || [ $LINENO = 2 ]', 60)).exit_code == 0

    async def test_callers_take_turns(self, sandbox):
        results = await asyncio.gather(*(sandbox.run(f"echo {number}", 60) for number in range(4)))
        assert [ran.output for ran in results] == ["0\n", "1\n", "2\n", "3\n"]

    async def test_files_keep_their_bytes_mode_and_links(self, sandbox):
        data = random.Random(2).randbytes(2_500_000)
        await sandbox.write("new/deep/file", data)
        assert await sandbox.read("new/deep/../deep/file") == data
        await sandbox.run("chmod 750 new/deep/file; ln -s new/deep/file link", 60)
        await sandbox.write("link", b"")
        ran = await sandbox.run("stat -c '%a %s' new/deep/file; readlink link; ls -A new/deep", 60)
        assert ran.output == "750 0\nnew/deep/file\nfile\n"

    async def test_file_errors_are_the_true_ones(self, sandbox):
        await sandbox.run("mkdir folder; touch file; mkfifo fifo; truncate -s 65000000 large", 60)
        assert isinstance(await refusal(sandbox.read("absent/file")), FileNotFoundError)
        assert isinstance(await refusal(sandbox.read("folder")), IsADirectoryError)
        assert isinstance(await refusal(sandbox.write("folder", b"exit\n")), IsADirectoryError)
        assert isinstance(await refusal(sandbox.read("file/inner")), NotADirectoryError)
        assert (await refusal(sandbox.read("fifo"))).errno == errno.EINVAL
        assert "64000000" in (await refusal(sandbox.read("large"))).strerror
        assert (await refusal(sandbox.write("file", bytes(64_000_001)))).errno == errno.EFBIG

    async def test_paths_cannot_leave_the_repository(self, sandbox):
        script = "d=$(mktemp -d); echo kept >$d/file; ln -s $d out; ln -s $d/file link; ln -s $d/new dangling; echo $d"
        outside = (await sandbox.run(script, 60)).output.strip()
        for path in (f"{outside}/file", f"{'../' * 20}{outside}/file", "out/file", "out/a/b", "link", "dangling"):
            assert "outside the repository" in (await refusal(sandbox.read(path))).strerror
            assert "outside the repository" in (await refusal(sandbox.write(path, b"x"))).strerror
        assert (await sandbox.run(f"cd {outside} && ls -A && cat file && rm -r {outside}", 60)).output == "file\nkept\n"
