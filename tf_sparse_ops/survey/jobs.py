"""Runs jobs in this process, or on a Dask cluster.

A job reads and writes files that appear whole, and gives the same result each time. Dask may
therefore run it again when a worker is lost.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple


class Job(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    after: Sequence[int] = ()  # The places of earlier jobs in the same list that must finish first.


# Yields each job's place in the list and its result, as they finish.
Runner = Callable[[Sequence[Job]], Iterator[tuple[int, Any]]]


def run_here(jobs: Sequence[Job]) -> Iterator[tuple[int, Any]]:
    for place, job in enumerate(jobs):
        yield place, job.function(*job.arguments)


@contextlib.contextmanager
def cluster_runner(scheduler: str) -> Iterator[Runner]:
    try:
        import distributed
    except ModuleNotFoundError as error:
        raise ImportError('--scheduler needs Dask: pip install "tf_sparse_ops[cluster]"') from error

    def run(jobs: Sequence[Job]) -> Iterator[tuple[int, Any]]:
        futures: list[Any] = []
        for place, job in enumerate(jobs):
            earlier = [futures[other] for other in job.after]
            call = _Call(job)
            futures.append(client.submit(call, *earlier, pure=False, priority=-place))
        places = {future.key: place for place, future in enumerate(futures)}
        for future in distributed.as_completed(futures):
            yield places[future.key], future.result()

    with distributed.Client(scheduler) as client:
        yield run


class _Call:
    """Hides a job's arguments from Dask, which would search them for futures and rebuild them."""

    def __init__(self, job: Job) -> None:
        self._job, self.__name__ = job, job.function.__name__

    def __call__(self, *_: Any) -> Any:
        return self._job.function(*self._job.arguments)
