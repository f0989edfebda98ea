"""`python -m benchmarks.tutorials PACKAGE PROGRAM` prints the seconds taken after the import."""

import importlib
import sys
import tempfile
from pathlib import Path

from benchmarks.timing import seconds_taken
from benchmarks.tutorials import PROGRAMS
from benchmarks.tutorials.lesson import Lesson

package, name = sys.argv[1:]
tf = importlib.import_module(f"{package}.compat.v1")
tf.disable_v2_behavior()
with tempfile.TemporaryDirectory() as folder:
    print(seconds_taken(lambda: PROGRAMS[name](tf, Lesson(Path(folder)))))
