"""After `record`, add a checkpoint that is newer than the graph file beside it."""

import shutil
from pathlib import Path

import tensorstream_jax as ts


def record_outdated(release):
    saved, outdated = release / "saved", release / "outdated"
    shutil.copytree(saved, outdated, ignore=shutil.ignore_patterns("*.ckpt"))
    with ts.Graph().as_default() as graph, ts.session() as sess:
        ts.YamlLoader().load_from_file(saved / "model.yaml")
        ts.train.Saver().restore(sess, saved)
        ts.negative(graph["y"])  # A node that the graph file lacks.
        ts.train.Saver().save(sess, outdated, write_meta_graph=False)


if __name__ == "__main__":
    record_outdated(Path(__file__).parent / ts.__version__)
