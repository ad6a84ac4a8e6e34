"""A pytest plugin that runs some tests in a second process, and reports each as if it had run in the first.

Some builds of PoCL and lavapipe cannot share a process, and tests load PoCL directly as an oracle. So the first keeps
Vulkan's driver behind the remote adapter, and the tests that need it in their own process go to the second.
"""

import os
import subprocess
import sys
from multiprocessing import Pipe
from multiprocessing.connection import Connection

import pytest
from _pytest.runner import runtestprotocol

IN_PROCESS = "vulkan in this process"  # as the id of a parameter
_FOLDER = "tests/adapters/vulkan"
_CHANNEL = os.environ.pop("ANYSPV_TEST_CHANNEL", None)
_helper = []

os.environ["ANYSPV_SEPARATE"] = "" if _CHANNEL else "vulkan"


def _goes_apart(item):
    return item is not None and (item.nodeid.startswith(_FOLDER) or IN_PROCESS in item.nodeid)


def _connection(config):
    if not _helper:
        ours, theirs = Pipe()
        settings = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST_XDIST")}
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", _FOLDER, "tests/runtime"],
                cwd=config.rootpath,
                env=settings | {"ANYSPV_TEST_CHANNEL": str(theirs.fileno())},
                pass_fds=[theirs.fileno()],
                stdout=subprocess.DEVNULL,
            )
        _helper.extend([ours, process])
    return _helper[0]


def pytest_unconfigure():
    if _helper:
        _helper.pop(0).close()
        _helper.pop().wait()


def pytest_runtest_protocol(item, nextitem):
    if _CHANNEL or not _goes_apart(item):
        return None
    hook, connection = item.ihook, _connection(item.config)
    hook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    try:
        connection.send((item.nodeid, nextitem.nodeid if _goes_apart(nextitem) else None))
        reports = [hook.pytest_report_from_serializable(config=item.config, data=data) for data in connection.recv()]
    except (EOFError, OSError):
        pytest_unconfigure()
        reports = [pytest.TestReport(item.nodeid, item.location, {}, "failed", "its process ended", "call")]
    item.session._setupstate.teardown_exact(nextitem)  # of the fixtures that earlier tests left for this one
    for report in reports:
        hook.pytest_runtest_logreport(report=report)
    hook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


def pytest_runtestloop(session):
    """The second process runs what it is asked for."""
    if not _CHANNEL:
        return None
    items, config = {item.nodeid: item for item in session.items}, session.config
    with Connection(int(_CHANNEL)) as connection:
        while True:
            try:
                name, following = connection.recv()
            except EOFError:
                return True
            reports = runtestprotocol(items[name], log=False, nextitem=items.get(following))
            connection.send([config.hook.pytest_report_to_serializable(config=config, report=each) for each in reports])
