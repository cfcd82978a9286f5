"""How every benchmark here takes its times."""

import statistics
import time

import jax


def finish(result):
    for leaf in jax.tree_util.tree_leaves(result):
        leaf.block_until_ready()


def seconds(call, repeats=1):
    started = time.perf_counter()
    for _ in range(repeats):
        result = call()
    finish(result)
    return (time.perf_counter() - started) / repeats


def medians(calls, rounds=31, repeats=1, limit=4):
    """The median seconds of each call. They take turns, so that drift hits all of them alike.

    After `limit` seconds, five rounds are enough.
    """
    times = {name: [] for name in calls}
    for call in calls.values():
        finish([call(), call()])
    deadline = time.perf_counter() + limit
    for number in range(rounds):
        if number >= 5 and time.perf_counter() > deadline:
            break
        turn = number % len(calls)
        for name in [*calls][turn:] + [*calls][:turn]:
            times[name].append(seconds(calls[name], repeats))
    return {name: statistics.median(each) for name, each in times.items()}
