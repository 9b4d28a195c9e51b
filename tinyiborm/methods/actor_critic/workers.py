"""Worker processes that are kept busy with jobs, and memory that they share."""

from collections.abc import Callable, Generator, Iterator
from multiprocessing.connection import Connection, wait
from typing import Any, NamedTuple

import numpy as np

from tinyiborm.common import Arrays, UserError
from tinyiborm.engine.children import SPAWN, WorkerDied, end_with_parent
from tinyiborm.envs.protocol import Rollout
from tinyiborm.methods.base import Method, Row

REPORT_STEPS = 400  # A worker reports after about this many steps, and when its rollout ends.


class Job(NamedTuple):
    """What the parent tells a worker before each segment of play."""

    seed: int
    done: int
    task: Arrays  # the state of the parent's task


class Report(NamedTuple):
    results: list[Arrays]  # what the worker's `play` has yielded
    progress: int  # in the unit of the run's length
    is_over: bool  # whether the rollout has just ended
    scores: Row  # the rollout's scores
    task: Arrays  # the state of the worker's task


class SegmentPlayer:
    """Plays a worker's rollouts one segment at a time, so a run can be saved in mid-episode."""

    def __init__(self, worker: Method, play: Callable[[Rollout], Iterator[Arrays]]) -> None:
        self.worker, self.play = worker, play
        self.playing: Iterator[Arrays] | None = None

    def __call__(self, job: Job) -> Report:
        worker, results = self.worker, []
        worker.done = job.done
        if self.playing is None:
            worker.rng = np.random.default_rng(job.seed)
            worker.done = min(job.done, worker.total - 1)  # A rollout needs at least one step.
            worker.task.restore(job.task)
            # Drop the statistics that came from the parent, so that they aren't sent back to it.
            worker.task.export_state()
            self.rollout = worker.start_rollout(worker.config.side_by_side)
            self.playing, self.reported = self.play(self.rollout), 0
        for result in self.playing:
            results.append(result)
            if self.rollout.steps.sum() >= self.reported + REPORT_STEPS:
                break
        else:
            self.playing = None
        steps, is_over = int(self.rollout.steps.sum()), self.playing is None
        episodes = len(self.rollout.steps) if is_over else 0
        progress = steps - self.reported if worker.unit == "steps" else episodes
        self.reported = steps
        return Report(results, progress, is_over, self.rollout.scores(), worker.task.export_state())


class SharedArrays:
    """Flat float32 arrays in memory that workers share, without locks."""

    def __init__(self, arrays: Arrays) -> None:
        self.memory = {name: SPAWN.RawArray("f", array.size) for name, array in arrays.items()}
        for name, view in self.views().items():
            view[:] = arrays[name]

    def views(self) -> Arrays:
        return {name: np.frombuffer(raw, np.float32) for name, raw in self.memory.items()}


def _serve(pipe: Connection, setup: Callable[..., Callable[[Any], Any]], *args: Any) -> None:
    end_with_parent()
    np.seterr(all="ignore")
    try:
        work = setup(*args)
        while True:
            pipe.send(work(pipe.recv()))
    except (EOFError, ConnectionError):  # The parent has gone.
        pass
    except Exception as error:
        foreseen = isinstance(error, FloatingPointError | UserError)
        pipe.send(error if foreseen else WorkerDied(f"a worker failed with {error!r}"))


def results(
    workers: int, next_job: Callable[[], Any], setup: Callable[..., Any], *args: Any
) -> Generator[Any, None, None]:
    """Keep each worker busy with `setup(*args)(next_job())`, and yield results as they come.

    Closing the generator ends the workers.
    """
    processes = {}
    try:
        for _ in range(workers):
            pipe, far_end = SPAWN.Pipe()
            process = SPAWN.Process(target=_serve, args=(far_end, setup, *args), daemon=True)
            process.start()
            processes[pipe] = process
            far_end.close()
        for pipe in processes:
            pipe.send(next_job())
        while True:
            for pipe in wait(list(processes)):  # type: ignore[assignment]
                result = pipe.recv()
                if isinstance(result, Exception):
                    raise result
                pipe.send(next_job())
                yield result
    except (EOFError, ConnectionError) as error:
        processes[pipe].join(5)
        raise WorkerDied(f"a worker died with exit code {processes[pipe].exitcode}") from error
    finally:
        for pipe in processes:
            pipe.close()  # A worker then closes its environments, and ends.
        for process in processes.values():
            process.join(0.5)
            process.kill()
            process.join()
