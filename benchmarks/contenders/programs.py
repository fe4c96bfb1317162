"""Whole programs. A child's peak memory counts from its parent's, so this one imports little."""

import os
import subprocess


def peak_megabytes(*command):
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    assert child.returncode == 0, command
    return usage.ru_maxrss * 1024 / 1e6


def to_the_end(*command):
    return lambda: peak_megabytes(*command)
