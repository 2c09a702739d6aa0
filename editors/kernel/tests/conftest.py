"""Registers the kernel that `SPMD` names in a folder of its own, and runs each test in an empty one."""

import os
import subprocess

import pytest


@pytest.fixture(scope="session", autouse=True)
def registered(tmp_path_factory):
    os.environ["JUPYTER_DATA_DIR"] = os.environ["JUPYTER_PATH"] = str(tmp_path_factory.mktemp("jupyter"))
    subprocess.run([os.environ["SPMD"], "kernel", "--install"], check=True)
    os.chdir(tmp_path_factory.mktemp("work"))
