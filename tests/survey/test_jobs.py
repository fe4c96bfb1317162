"""The order in which one process works through its jobs."""

import signal
import threading

import pytest

from tf_sparse_ops._survey.jobs import Halfway, Job, run_here

PATIENCE = 30  # In seconds. Only a test that fails waits so long.


def test_files_are_read_and_written_while_a_tile_computes():
    """Each computation can end only after some other job's work."""
    was_read, was_written, threads = threading.Event(), threading.Event(), set()

    def note(result):
        threads.add(threading.current_thread())
        return result

    def tile(own_event, awaited):
        note(own_event.set())
        return Halfway(lambda: awaited.wait(PATIENCE), note)

    jobs = [
        Job(tile, (threading.Event(), was_read)),
        Job(lambda: note(was_written.set()), (), [0]),
        Job(tile, (was_read, was_written)),
    ]
    assert list(run_here(jobs)) == [(0, True), (1, None), (2, True)]
    assert threads == {threading.current_thread()}


def test_a_job_waits_for_one_that_itself_waits():
    finished = []
    jobs = [
        Job(lambda: Halfway(lambda: 0, finished.append), ()),
        Job(finished.append, (1,), [0]),
        Job(finished.append, (2,), [1]),
    ]
    assert [place for place, _ in run_here(jobs)] == finished == [0, 1, 2]


def test_an_error_in_a_computation_stops_the_jobs_that_need_it():
    written = []
    jobs = [Job(lambda: Halfway(lambda: 1 / 0, written.append), ()), Job(written.append, (1,), [0])]
    with pytest.raises(ZeroDivisionError):
        list(run_here(jobs))
    assert written == []


def test_ctrl_c_leaves_no_thread_and_finishes_no_tile():
    before, finished = set(threading.enumerate()), []
    jobs = [
        Job(lambda: Halfway(lambda: 0, finished.append), ()),
        Job(signal.raise_signal, (signal.SIGINT,)),
    ]
    with pytest.raises(KeyboardInterrupt):
        list(run_here(jobs))
    assert finished == []
    assert set(threading.enumerate()) <= before
