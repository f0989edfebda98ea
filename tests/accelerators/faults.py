"""What must not be in a program for an accelerator."""

import re

# By the session's precision, that of a product of float32. Under bfloat16 there is none.
_PRECISION = {"float32": "HIGHEST", "tf32": "HIGH"}
_PRODUCT = re.compile(r"stablehlo\.(dot_general|convolution)\b(.*) : \(tensor<(?:\d+x)*f32>")
_CPU_CALL = re.compile(r"custom_call @(lapack\w*|blas\w*|\w*cpu\w*)")
# Source locations tell which code has made an op.
_CPU_FORM = re.compile(r"kernels.(?!layer|passes)(\w+)\.py")
# XLA folds an op of one constant, as JAX's own SVD has.
_FLOAT64_OP = re.compile(r'= "?(?:stablehlo|chlo)\.(\w+)\b(?! %cst\w* :).*[<x]f64>')
_MOVES = {
    *("broadcast_in_dim", "case", "concatenate", "constant", "convert", "dynamic_slice"),
    *("dynamic_update_slice", "gather", "pad", "reshape", "reverse", "select", "slice"),
    *("transpose", "while"),
}


def precisions(module):
    """Those of the module's products of float32, one for each operand."""
    return {
        precision
        for _, attributes in _PRODUCT.findall(module.text)
        for precision in re.findall("HIGHEST|HIGH|DEFAULT", attributes) or ["DEFAULT"]
    }


def float64_arithmetic(module):
    return set(_FLOAT64_OP.findall(module.text)) - _MOVES


def faults(modules, precision="float32"):
    assert modules
    found = set()
    for module in modules:
        wrong = precisions(module) - {_PRECISION.get(precision)}
        found |= {f"a product at precision {name}" for name in wrong}
        found |= {f"the option {name}" for name in module.options or ()}
        found |= {f"a call of {name}" for name in _CPU_CALL.findall(module.text)}
        found |= {f"a form from {name}" for name in _CPU_FORM.findall(module.text)}
        if "optimization_barrier" in module.text:
            found.add("a barrier")
        if "tpu" in module.platform and not module.is_refused:
            found |= {f"{name} in float64" for name in float64_arithmetic(module)}
    return found
