"""Draw random shard_map programs, and store what real old releases give for them.

    python tests/shard_map/record.py [--count N] [--seed N] [--output FILE] PYTHON [PYTHON ...]

Each PYTHON has one old release, and Hypothesis, which the grammar imports.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import warnings
from pathlib import Path

TESTS = Path(__file__).resolve().parents[1]
sys.path[0] = str(TESTS)
os.environ.update(JAX_PLATFORMS="cpu", XLA_FLAGS="--xla_force_host_platform_device_count=4")

from maps import grammar  # noqa: E402
from shard_map import programs  # noqa: E402

_GROUPS = ["control", "control", "collective", "collective", "custom", "custom", "arithmetic"]


def draw_term(rng, depth, without, diverges):
    group = rng.choice([*_GROUPS, "callback"]) if depth else "leaf"
    rules = grammar.RULES.items()
    kinds = [kind for kind, (_, _, tags) in rules if group in tags and not tags & without]
    kind = rng.choice(kinds or ["add"])
    _, arity, tags = grammar.RULES[kind]
    without = without | grammar.NOT_INSIDE.get(kind, set())
    if diverges and tags & {"branch", "forward_only"}:  # the devices would wait for ever
        without |= {"collective"}
    parts = (draw_term(rng, depth - 1, without, diverges) for _ in range(arity))
    return kind, rng.randrange(6), *parts


def draw(rng):
    inside, outside = rng.choice([*programs.INSIDE, "none"]), rng.choice(list(programs.OUTSIDE))
    check_rep = rng.random() < 0.8
    # Old releases summed the gradient of a replicated value inside the branch, and hung.
    diverges = rng.random() < 0.5 and not (check_rep and outside in programs.REVERSE_OUTSIDE)
    without = programs.INSIDE[inside][1] | programs.OUTSIDE[outside][1] | {"not_finite"}
    axes, axes_of_w = rng.choice([(("x",), ()), (("x",), ("y",)), (("x", "y"), ())])
    result = rng.choice(["split", "mean", "mean", "claim" if check_rep else "split"])
    term = draw_term(rng, rng.choice([1, 2, 2, 3]), without, diverges)
    return programs.Program(term, inside, outside, axes, axes_of_w, result, check_rep, diverges)


def outcome(program):
    from jax.experimental.shard_map import shard_map

    try:
        return {"returns": programs.run(program, shard_map)}
    except Exception as error:
        if "require replication" in str(error):
            return {"refuses_claim": True}
        has_no_rule = program.check_rep and "check_rep=False" in str(error)
        is_plain = not any("vjp" in k or "clipped" in k for k in programs.kinds_in(program.term))
        if has_no_rule and is_plain and program.result != "claim":
            return outcome(program._replace(check_rep=False))  # as its message advised
        return {"raises": type(error).__name__}


def run_this_release():
    """From programs on standard input to their outcomes, a line each."""
    import jax

    warnings.simplefilter("ignore")
    for line in sys.stdin:
        program = programs.Program(*programs.as_tuples(json.loads(line)))
        print(json.dumps({jax.__version__: outcome(program)}), flush=True)
        jax.clear_caches()


def outcomes(python, drawn):
    """A program that aborts the process gets no outcome, and the rest go on in a new one."""
    found = []
    while len(found) < len(drawn):
        given = "".join(json.dumps(program) + "\n" for program in drawn[len(found) :])
        command = [python, __file__, "--worker"]
        ran = subprocess.run(command, input=given, stdout=subprocess.PIPE, text=True)
        if ran.returncode > 0:
            sys.exit(f"{python} cannot run the programs")
        found += [*map(json.loads, ran.stdout.splitlines()), *[{}] * (ran.returncode < 0)]
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("interpreters", metavar="PYTHON", nargs="+")
    parser.add_argument("--count", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=TESTS / "shard_map/recorded.jsonl")
    arguments = parser.parse_args()
    rng = random.Random(arguments.seed)
    drawn = [draw(rng) for _ in range(arguments.count)]
    by_release = [outcomes(python, drawn) for python in arguments.interpreters]
    with arguments.output.open("w", encoding="utf-8") as file:
        for program, *found in zip(drawn, *by_release):
            merged = {release: value for each in found for release, value in each.items()}
            print(json.dumps([program, merged], separators=(",", ":")), file=file)


if __name__ == "__main__":
    run_this_release() if sys.argv[1:] == ["--worker"] else main()
