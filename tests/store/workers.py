"""Running a test's functions in other processes. A fork is far quicker than a new interpreter."""

import multiprocessing
import traceback

fork = multiprocessing.get_context("fork")
PATIENCE = 60


def in_processes(*functions):
    """Start the functions at the same moment, each in a process, and return their results."""
    ready = fork.Barrier(len(functions))
    pipes = [fork.Pipe(duplex=False) for _ in functions]
    processes = [
        fork.Process(target=_run, args=(function, ready, sender))
        for function, (_, sender) in zip(functions, pipes, strict=True)
    ]
    try:
        for process in processes:
            process.start()
        results = []
        for receiver, _ in pipes:
            assert receiver.poll(PATIENCE), "a process hung or died"
            failure, result = receiver.recv()
            assert failure is None, failure
            results.append(result)
        return results
    finally:
        for process in processes:
            if process.pid:
                process.kill()
                process.join()


def _run(function, ready, sender):
    ready.wait(PATIENCE)
    try:
        sender.send((None, function()))
    except BaseException:
        sender.send((traceback.format_exc(), None))
        raise
