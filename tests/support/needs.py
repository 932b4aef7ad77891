"""Skips for what a plain machine lacks. With UA_TEST_STRICT set, as in CI, a missing part fails the test."""

import importlib.util
import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from ua_agent.sandbox import bwrap

_bwrap_problem = cache(bwrap.problem)


def need(present, reason):
    if not present:
        if os.environ.get("UA_TEST_STRICT"):
            pytest.fail(f"needs {reason}")
        pytest.skip(f"needs {reason}", allow_module_level=True)


@cache
def _succeeds(*command):
    return bool(shutil.which(command[0])) and subprocess.run(command, capture_output=True).returncode == 0


def need_bwrap():
    need(not _bwrap_problem(), "a working bubblewrap")


def need_image(name="ua-test:debian"):
    need(_succeeds("docker", "image", "inspect", name), f"Docker and the image {name}")
    return name


def need_module(name):
    need(importlib.util.find_spec(name), f"the {name} package")


def need_compose():
    need(_succeeds("docker", "compose", "version"), "Docker Compose 2")


def need_reach(user):
    """For root to run our code as another user, that user must be able to read it and its interpreter."""
    check = [sys.executable, "-c", f"import ua_agent.events; open({__file__!r})"]
    try:
        subprocess.run(check, cwd="/", user=user, group=user, extra_groups=[], check=True)
    except (PermissionError, subprocess.CalledProcessError):
        pytest.skip("an ordinary user cannot read this checkout or its Python")


def need_public_data():
    """Ambig-SWE's rows and results, which are not ours to ship."""
    if "UA_TEST_DATA" not in os.environ:
        pytest.skip("set UA_TEST_DATA to a folder with Ambig-SWE's files")
    return Path(os.environ["UA_TEST_DATA"])
