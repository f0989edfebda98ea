"""tensorstream-jax, through its public API."""

import jax

import tensorstream_jax as ts
from benchmarks.backends import Setup
from benchmarks.backends.graph_code import GraphTrainer
from benchmarks.models import Array, Model


def start() -> Setup:
    device = jax.devices()[0]
    versions = f"{ts.__version__} with JAX {jax.__version__}"
    return Setup(versions, device.device_kind, device.platform)


class Trainer(GraphTrainer):
    def __init__(self, model: Model, weights: list[Array]) -> None:
        super().__init__(ts, model, weights)

    def run_steps(self, inputs: Array, labels: Array) -> object:
        network = self.network
        step_feeds = {network.inputs: inputs, network.labels: labels}
        if self.state is None:
            return self.session.run_steps(*self.fetches, step_feeds=step_feeds)
        results = self.session.run_steps(
            *self.fetches,
            step_feeds=step_feeds,
            feed_dict={network.state: self.state},
            carry={network.state: network.next_state},
        )
        self.state = results[-1][-1]
        return results
