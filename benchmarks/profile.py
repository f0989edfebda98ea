"""Print where a model's step spends its time, by kernel.

It runs on one core, since kernels that share cores would each be charged for the others' time.
"""

import argparse
import gzip
import json
import os
import re
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

import jax

import tensorstream_jax as ts
from benchmarks.backends.graph_code import GraphTrainer
from benchmarks.models import parse_model

_RUNS = 10
_INSTRUCTION = re.compile(r"%([\w.-]+) = (\(?\w+\[[\d,]*\]).*? ([a-z-]+)\((.*)")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.profile", description=__doc__)
    parser.add_argument("model", type=parse_model, help="as for python -m benchmarks")
    parser.add_argument("--predict", type=int, metavar="ROWS", help="profile the forward pass")
    options = parser.parse_args()
    if options.predict and not options.model.serves:
        parser.error("--predict needs one of the larger models")
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    with tempfile.TemporaryDirectory() as name:
        folder, model = Path(name), options.model
        os.environ["XLA_FLAGS"] = f"--xla_dump_to={folder} --xla_dump_hlo_as_text"
        trainer = GraphTrainer(ts, model, model.initial_weights())
        inputs, labels = (array[0] for array in model.data())
        run = partial(trainer.step, inputs, labels)
        if options.predict:
            run = partial(trainer.predict, inputs[: options.predict])
        run()
        with jax.profiler.trace(folder):
            for _ in range(_RUNS):
                run()
        microseconds = _by_kernel(folder)
    for kernel, spent in microseconds.most_common():
        print(f"{spent / _RUNS / 1e3:8.2f} ms {spent / microseconds.total():6.1%}  {kernel}")


def _by_kernel(folder: Path) -> Counter[str]:
    program = max(folder.glob("*cpu_after_optimizations.txt"), key=os.path.getsize).read_text()
    kernels = {
        name: f"{'product' if _multiplies(program, opcode, rest) else 'other  '} {shape}"
        for name, shape, opcode, rest in _INSTRUCTION.findall(program)
        if opcode not in ("call", "conditional", "while")  # Their kernels are counted themselves.
    }
    with gzip.open(next(folder.rglob("*.trace.json.gz"))) as file:
        events = json.load(file)["traceEvents"]
    microseconds = Counter[str]()
    for event in events:
        if event.get("name") in kernels:
            microseconds[kernels[event["name"]]] += event["dur"]
    return microseconds


def _multiplies(program: str, opcode: str, rest: str) -> bool:
    called = re.search(r"calls=(%[\w.-]+)", rest)
    code = program.partition(f"\n{called[1]} ")[2].partition("\n}")[0] if called else f" {opcode}("
    return " dot(" in code or " convolution(" in code


if __name__ == "__main__":
    main()
