"""One process of the multi-host tests: `host_process.py SCENARIO NUMBER PORT FOLDER`."""

import json
import os
import sys

import jax
import numpy as np

import tensorstream_jax as ts

# The rows that each process feeds in each step: even shares, then ones that do not divide.
SHARES = [(4, 4), (4, 4), (3, 3), (5, 2)]


def model(initial):
    x, y = (
        ts.placeholder("float32", [None, 3], name="x"),
        ts.placeholder("float32", [None], name="y"),
    )
    w = ts.variable(np.float32(initial), name="w")
    ts.get_variable("unseeded", shape=[4], trainable=False)
    loss = ts.reduce_mean(ts.square(ts.reduce_sum(ts.nn.dropout(x, 0.8, seed=1) * w, 1) - y))
    train = ts.train.AdamOptimizer(0.1).minimize(loss, global_step=ts.train.create_global_step())
    return loss, train


def feed(step, processes):
    random = np.random.default_rng(step)
    shares = [random.normal(size=(rows, 4)) for rows in SHARES[step % len(SHARES)]]
    rows = np.concatenate([shares[process] for process in processes])
    return {"x": rows[:, :3], "y": rows[:, 3]}


def seen_in_loops(sess, number):
    """What breakpoints see, in a loop over the joined batch and in one without inputs."""
    seen = []

    def noted(tensor):
        return tensor.breakpoint(lambda *values: seen.append(values[-1].tolist()))

    x = ts.placeholder("int32", [None])
    sums = ts.scan(lambda total, row: noted(total + row), x, 0)
    for _ in range(2):
        sess.run(sums, feed_dict={x: [1 + 2 * number, 2 + 2 * number]})
    sess.run(ts.while_loop(lambda i: i < 2, lambda i: noted(i + 1), [0]))
    return seen


def join(number, port):
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", 2)
    address = f"127.0.0.1:{port}"
    jax.distributed.initialize(
        address,
        2,
        number,
        cluster_detection_method="deactivate",
        coordinator_bind_address=address,
        heartbeat_timeout_seconds=10,
        shutdown_timeout_seconds=10,
    )


def main(scenario, number, port, folder):
    join(number := int(number), port)
    loss, train = model(initial=[number + 1.0] * 3)  # The processes disagree; the first wins.
    sess, saver = ts.session(devices="all"), ts.train.Saver()
    sess.run(ts.global_variables_initializer())
    losses = [sess.run(loss, train, feed_dict=feed(step, [number]))[0] for step in range(3)]
    last = {name: [rows] for name, rows in feed(3, [number]).items()}
    losses += [*sess.run_steps(loss, train, step_feeds=last)[0]]
    saver.save(sess, os.path.join(folder, f"process{number}"))
    values = {v.name: v.read_value().tolist() for v in ts.global_variables()}
    fixed = ts.placeholder("float32", [1])
    try:
        refusal = str(sess.run(fixed * 2.0, {fixed: [number]}))
    except ts.ValueError as error:
        refusal = str(error)
    report = {"losses": np.array(losses).tolist(), "values": values, "refusal": refusal}
    report["seen"] = seen_in_loops(sess, number)
    print(json.dumps(report), flush=True)
    if scenario == "die":
        if number == 1:
            os._exit(9)
        for step in range(1000):
            sess.run(loss, train, feed_dict=feed(step, [number]))


if __name__ == "__main__":
    main(*sys.argv[1:])
