"""Loads a transformer that Tracr compiled, with the list of its used and decoy components."""

import json

import torch
from attrs import frozen
from safetensors.torch import load_file
from torch import nn
from transformers import PreTrainedConfig


def linear(matrix):
    """The files store a matrix as [inputs, outputs]."""
    layer = nn.Linear(*matrix.shape, bias=False)
    layer.weight.data = matrix.T.contiguous()
    return layer


class Config(PreTrainedConfig):
    model_type = "tracr"


class Block(nn.Module):
    def __init__(self, weights, layer, heads):
        super().__init__()
        self.heads = heads
        for name in ("q", "k", "v", "o", "up", "down"):
            self.add_module(name, linear(weights[f"layers.{layer}.{name}"]))

    def forward(self, x):
        q, k, v = (
            project(x).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for project in (self.q, self.k, self.v)
        )
        pattern = (q @ k.transpose(2, 3) / q.shape[-1] ** 0.5).softmax(-1)
        x = x + self.o((pattern @ v).transpose(1, 2).flatten(2))
        return x + self.down(self.up(x).relu())


class Transformer(nn.Module):
    def __init__(self, weights, config):
        super().__init__()
        self.config = Config(**config)
        self.embed = nn.Embedding.from_pretrained(weights["embed"])
        self.positions = nn.Parameter(weights["pos"])
        self.blocks = nn.Sequential(
            *(Block(weights, layer, config["n_heads"]) for layer in range(config["n_layers"]))
        )
        self.unembed = linear(weights["unembed"])

    def forward(self, ids):
        x = self.embed(ids) + self.positions[: ids.shape[1]]
        return self.unembed(self.blocks(x))


@frozen
class Component:
    name: str
    role: str
    breakpoint: str
    # The same units for a plain hook: columns of that module's input.
    module: str
    columns: list


class Program:
    def __init__(self, folder, name):
        facts = json.loads((folder / f"{name}.json").read_text(encoding="utf-8"))
        self.model = Transformer(load_file(folder / f"{name}.safetensors"), facts["config"]).eval()
        self.ids = torch.tensor(facts["samples"]["ids"])
        self.answers = facts["samples"]["expected"]
        self.output_values = facts["output"]["values"]
        heads = [
            _head(h, facts["config"]["d_head"]) for h in facts["heads"] if h["role"] != "empty"
        ]
        self.components = heads + [_neurons(group) for group in facts["mlps"]]

    def varies(self, component):
        """Whether any of the component's activations differs between two inputs."""
        seen = []
        module = self.model.get_submodule(component.module)
        hook = module.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
        with torch.no_grad():
            self.model(self.ids)
        hook.remove()
        values = seen[0][..., component.columns]
        return bool((values != values[0]).any())


def _head(entry, width):
    layer, head = entry["layer"], entry["head"]
    return Component(
        f"head_{entry['variable']}",
        entry["role"],
        f"head({layer}, {head})",
        f"blocks.{layer}.o",
        list(range(head * width, (head + 1) * width)),
    )


def _neurons(entry):
    layer, neurons = entry["layer"], entry["neurons"]
    return Component(
        f"neurons_{entry['variable']}",
        entry["role"],
        f"neuron(mlp_hidden({layer}), {neurons})",
        f"blocks.{layer}.down",
        neurons,
    )
