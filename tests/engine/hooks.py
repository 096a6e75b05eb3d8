"""Plain PyTorch hooks: an oracle that shares no code with the engine."""

from contextlib import ExitStack

import numpy as np
import torch


def hooked(model, inputs, changes=()):
    """The logits of one row. A change is (module, side, function), and works in place on a copy."""

    def changed(value, function):
        if isinstance(value, tuple):
            return (changed(value[0], function), *value[1:])
        value = value.clone()
        function(value[0])
        return value

    with ExitStack() as undo, torch.no_grad():
        for module, side, function in changes:
            if side == "input":
                hook = module.register_forward_pre_hook(lambda _, x, f=function: changed(x, f))
            else:
                hook = module.register_forward_hook(lambda _, __, y, f=function: changed(y, f))
            undo.enter_context(hook)
        output = model(torch.as_tensor(inputs)[None])
    return getattr(output, "logits", output)[0]


def captured(model, inputs, module, side, changes=()):
    found = []
    hooked(model, inputs, [*changes, (module, side, found.append)])
    return found[0].clone()


def put(index, value):
    return lambda tensor: tensor.__setitem__(index, value)


def assert_close(found, expected, tolerance=1e-5):
    expected = np.array([np.asarray(item) for item in expected], float)
    np.testing.assert_allclose(np.array(found, float), expected, tolerance, tolerance)


def intervention(data, edits, target="output"):
    return f"{data}\nintervene e on d {{\n{edits}\nevaluate: {target}\n}}\n"
