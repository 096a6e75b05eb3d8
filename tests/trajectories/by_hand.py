"""A plain forward hook, which the engine's results are held against."""

import torch


@torch.no_grad()
def observed(model, name, inputs, written=None):
    """A module's output and the model's, with `written` in place of the former if given."""
    seen = []

    def hook(_module, _inputs, output):
        seen.append(output.clone())
        return written

    with model.get_submodule(name).register_forward_hook(hook):
        output = model(inputs)
    return seen[0], output
