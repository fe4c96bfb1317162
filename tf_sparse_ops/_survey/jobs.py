"""Runs jobs in this process, or on a Dask cluster.

A job reads and writes files that appear whole, and gives the same result each time. Dask may
therefore run it again when a worker is lost.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

_SECONDS_BETWEEN_LOOKS, _SECONDS_FOR_WORKERS = 5, 20


class Job(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    after: Sequence[int] = ()  # The places of earlier jobs in the same list that must finish first.


class Halfway(NamedTuple):
    """A job may return this for its result to be `finish(compute())`.

    `compute` may run on another thread, beside other jobs. It must not touch a file, and should
    hardly need Python's lock, which lazrs holds for long.
    """

    compute: Callable[[], Any]
    finish: Callable[[Any], Any]


# Yields each job's place in the list and its result, as they finish.
Runner = Callable[[Sequence[Job]], Iterator[tuple[int, Any]]]


def run_here(jobs: Sequence[Job]) -> Iterator[tuple[int, Any]]:
    """While one job computes, the jobs before it finish and the one after it starts.

    All reading and writing stays on this thread, where Ctrl-C arrives.
    """
    helper = ThreadPoolExecutor(1)
    waiting: dict[int, Callable[[], Any]] = {}  # In order.

    def finish_waiting() -> Iterator[tuple[int, Any]]:
        for place in list(waiting):
            yield place, waiting.pop(place)()

    try:
        for place, job in enumerate(jobs):
            if job.after:
                waiting[place] = _Call(job)
                continue
            rest, computes = _start(job, helper)
            yield from finish_waiting()
            if computes:
                waiting[place] = rest
            else:
                yield place, rest()
        yield from finish_waiting()
    finally:
        helper.shutdown(cancel_futures=True)


def _start(job: Job, helper: ThreadPoolExecutor) -> tuple[Callable[[], Any], bool]:
    """Returns a call that gives the job's result, and whether the helper has work from it."""
    result = job.function(*job.arguments)
    if not isinstance(result, Halfway):
        return lambda: result, False
    # Only the helper holds on to `compute`, so that its large inputs are freed after their use.
    finish, computed = result.finish, helper.submit(result.compute)
    return lambda: finish(computed.result()), True


@contextlib.contextmanager
def cluster_runner(scheduler: str) -> Iterator[Runner]:
    try:
        import distributed
    except ModuleNotFoundError as error:
        raise ImportError('--scheduler needs Dask: pip install "tf_sparse_ops[cluster]"') from error

    def run(jobs: Sequence[Job]) -> Iterator[tuple[int, Any]]:
        # The order is kept here. If Dask knew of it, it would hold each job's result for the later
        # ones, and run finished jobs again when the worker that holds theirs is lost.
        awaited = {place: set(job.after) for place, job in enumerate(jobs)}
        running: dict[Any, int] = {}
        while awaited or running:
            for place in [place for place, earlier in awaited.items() if not earlier]:
                running[client.submit(_Call(jobs[place]), pure=False, priority=-place)] = place
                del awaited[place]
            for future in finished_among(list(running)):
                place, result = running.pop(future), result_of(future)
                future.release()
                for earlier in awaited.values():
                    earlier.discard(place)
                yield place, result

    def finished_among(futures: list[Any]) -> Any:
        with contextlib.suppress(TimeoutError):
            return distributed.wait(futures, _SECONDS_BETWEEN_LOOKS, "FIRST_COMPLETED").done
        require_workers()
        return ()

    def result_of(future: Any) -> Any:
        try:
            return future.result()
        except distributed.KilledWorker as error:
            raise OSError(
                "One job has killed several workers, most likely for want of memory. Give them "
                "more, or lower --tile-points."
            ) from error

    def require_workers() -> None:
        if client.nthreads():
            return
        print(f"The cluster has no workers. Waiting {_SECONDS_FOR_WORKERS} s for one.", flush=True)
        try:
            client.wait_for_workers(1, _SECONDS_FOR_WORKERS)
        except TimeoutError as error:
            raise OSError(
                f"The cluster at {scheduler} has no workers. Start some with `dask worker`, and "
                "run the same command again."
            ) from error

    with distributed.Client(scheduler) as client:
        require_workers()
        yield run


class _Call:
    """Runs a whole job.

    It also hides the arguments from Dask, which would search them for futures and rebuild them.
    """

    def __init__(self, job: Job) -> None:
        self._job, self.__name__ = job, job.function.__name__

    def __call__(self) -> Any:
        result = self._job.function(*self._job.arguments)
        return result.finish(result.compute()) if isinstance(result, Halfway) else result
