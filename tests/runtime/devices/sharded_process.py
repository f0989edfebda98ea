"""One process of the tests of sharding over hosts. It is started like `host_process.py`."""

import json
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
from jax.experimental import multihost_utils

import tensorstream_jax as ts
from tensorstream_jax._core import shards
from tensorstream_jax._formats.checkpoint import folder as folders
from tests.runtime.devices import models
from tests.runtime.devices.host_process import join

MESHES = {
    "a row": None,
    "a grid": {"batch": 2, "model": 2},
    "one share of the batch": {"batch": 1, "model": 4},
}
MESSAGE_BYTES = 1 << 14


def slowly(write):
    return lambda *arguments, **options: time.sleep(1) or write(*arguments, **options)


def main(mesh, number, port, folder):
    join(number := int(number), port)
    folder, rows = Path(folder), slice(4 * number, 4 * number + 4)
    shards.BYTES_PER_MESSAGE, folders.write_folder = MESSAGE_BYTES, slowly(folders.write_folder)
    send = multihost_utils.broadcast_one_to_all = mock.Mock(
        wraps=multihost_utils.broadcast_one_to_all
    )
    feeds = models.each_step({name: all[:, rows] for name, all in models.batches(3, 8).items()})

    _, train = models.wide_model(first=number)  # The processes disagree; the first wins.
    sess, saver = ts.session(mesh=MESHES[mesh], shard_variables=True), ts.train.Saver()
    sess.run(ts.global_variables_initializer())
    np.save(folder / f"initial{number}.npy", sess.run("w"))

    assert saver.restore(sess, folder / "from one")
    sess.run(train, feed_dict=feeds[1])
    saver.save(sess, folder / "from two")
    assert saver.restore(sess, folder / "from two")  # Process 1 is here long before the file.
    sess.run_steps(train, step_feeds={name: [array] for name, array in feeds[2].items()})

    np.savez(folder / f"final{number}.npz", **models.values())
    largest = max(call.args[0].nbytes for call in send.call_args_list)
    print(json.dumps({"share": models.largest_share(), "largest message": largest}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
