"""The one place that asks autograd for a gradient."""

import math
from collections.abc import Callable

import numpy as np
from autograd.core import VJPNode, backward_pass
from autograd.tracer import getval, new_box, trace_stack

from tinyiborm.common import Array, Arrays

stop_gradient: Callable[[Array], Array] = getval

# Freeing one large block raises glibc's thresholds. Otherwise it hands each update's temporaries
# back to the kernel, and faulting them in again costs a third of the update.
np.empty(30_000_000, np.uint8)


def differentiate(loss: Callable[[Arrays], Arrays], params: Arrays) -> tuple[Arrays, Arrays]:
    """Return the named terms of `loss(params)`, and the gradient of the term named "loss".

    This is `autograd.grad`, with a root for each array. Tracing the dictionary as one value
    would zero and add a copy of all parameters for every lookup.
    """
    grads: Arrays = {}

    def root(name: str) -> VJPNode:
        node = VJPNode.new_root()
        node.vjp = lambda grad: grads.update({name: grad}) or ()
        return node

    with trace_stack.new_trace() as trace:
        terms = loss({name: new_box(value, trace, root(name)) for name, value in params.items()})
    values = {name: getval(term) for name, term in terms.items()}
    if not math.isfinite(values["loss"]):
        raise FloatingPointError(f"the loss became {values['loss']}")
    backward_pass(values["loss"].dtype.type(1), terms["loss"]._node)  # type: ignore[attr-defined]
    return values, grads
