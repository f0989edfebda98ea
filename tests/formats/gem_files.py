"""Graph files in the gem's spelling, a line for each node."""

import numpy as np
import yaml

import tensorstream_jax as ts


def node(op, name, *inputs, **attrs):
    attrs = {f":{key}": value for key, value in attrs.items()}
    return {":op": f":{op}", ":name": name, ":inputs": list(inputs), ":attrs": attrs}


def const(name, value, dtype="float32"):
    return node("const", name, value=value, data_type=f":{dtype}", shape=list(np.shape(value)))


def placeholder(name, shape=None, dtype="float32"):
    return node("placeholder", name, data_type=f":{dtype}", shape=shape)


def variable(name, var_name, dtype="float32"):
    return node("variable_v2", name, var_name=var_name, data_type=f":{dtype}")


def initializer(var_name, value):
    inner = node("assign", f"{var_name}/inner", value, var_name=var_name)
    return [inner, node("assign", f"{var_name}/outer", inner[":name"], var_name=var_name)]


def text(*nodes):
    return yaml.safe_dump(list(nodes), sort_keys=False, explicit_start=True)


def load(*nodes):
    return ts.YamlLoader().load_from_string(text(*nodes))


def reloaded(graph):
    return ts.YamlLoader(ts.Graph()).load_from_string(ts.Yaml().get_string(graph))
