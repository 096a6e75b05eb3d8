"""Small models, and plain autograd on them: an oracle that shares no code with the engine."""

from collections import OrderedDict
from functools import cache
from types import SimpleNamespace

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from torch import nn

POINTS = [[1.0, -2.0, 0.5], [0.25, 1.5, -1.0], [-1.0, 0.5, 2.0], [2.0, 1.0, 1.0]]
POINT_DATA = f"data d = rows(x: {POINTS}, input: row.x)\n"

WORDS = ["[UNK]", "[CLS]", "[MASK]", *"abcdefghi"]
MASK = WORDS.index("[MASK]")
TEXTS = ["a b c d e", "f g", "h a i", "c c b e"]
TEXT_DATA = f"data d = rows(text: {TEXTS}, input: row.text)\n".replace("'", '"')
PROMPTS = [[WORDS.index(word) for word in ["[CLS]", *text.split()]] for text in TEXTS]


def perceptron(*, inplace=False):
    layers = {"first": nn.Linear(3, 5), "act": nn.ReLU(inplace), "second": nn.Linear(5, 4)}
    layers |= {"bend": nn.Tanh(), "out": nn.Linear(4, 3)}
    return nn.Sequential(OrderedDict(layers)).eval()


def weighted_sum(weights, rows):
    """A script whose `output[0]` is the sum of its `units`, each times its weight."""
    return (
        f"model m = sequential(hidden: identity(), out: linear([{weights}]))\n"
        f"data d = rows(x: {rows}, input: row.x)\n"
        'breakpoint units = neuron(module("hidden"), all)\n'
    )


@cache
def reader(family):
    """A random transformer, its target `t` in a script and in Python, and its named modules."""
    backend = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "[UNK]"))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    backend.post_processor = processors.TemplateProcessing("[CLS] $A", None, [("[CLS]", 1)])
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="[CLS]", mask_token="[MASK]", unk_token="[UNK]"
    )
    torch.manual_seed(1)
    shared = {"vocab_size": len(WORDS), "initializer_range": 0.4}
    if family == "gpt2":
        config = transformers.GPT2Config(n_layer=2, n_head=2, n_embd=8, bos_token_id=1, **shared)
        model = transformers.GPT2LMHeadModel(config)
        block = model.transformer.h[0]
        mlp, heads, target = block.mlp, block.attn.c_proj, 'logit("a") - logit("b")'
        score = lambda logits: logits[..., -1, 3] - logits[..., -1, 4]  # noqa: E731
    else:
        config = transformers.DistilBertConfig(n_layers=2, n_heads=2, dim=8, hidden_dim=6, **shared)
        model = transformers.DistilBertForSequenceClassification(config)
        block = model.distilbert.transformer.layer[0]
        mlp, heads, target = block.ffn, block.attention.out_lin, "logit(0) - logit(1)"
        score = lambda logits: logits[..., 0] - logits[..., 1]  # noqa: E731
    return SimpleNamespace(
        model=model.double().eval(),
        options={"model": model, "tokenizer": tokenizer},
        script=f"{TEXT_DATA}target t = {target}\nbreakpoint words = token(embedding, content)\n",
        score=score,
        embedding=model.get_input_embeddings(),
        mlp=mlp,
        heads=heads,
    )


def downstream(model, inputs, module, side, score):
    """A site's value in one row, and the score as a function of that value."""

    def call(change):
        if side == "input":
            hook = module.register_forward_pre_hook(lambda _, x: (change(x[0]),))
        else:
            hook = module.register_forward_hook(lambda _, __, y: change(y))
        with hook:
            output = model(torch.as_tensor(inputs)[None])
        return score(getattr(output, "logits", output)[0])

    seen = []
    call(lambda value: seen.append(value.detach().clone()[0]) or value)
    return seen[0], lambda point: call(lambda _: point[None].clone())


def slope(function, point):
    point = point.clone().requires_grad_()
    return torch.autograd.grad(function(point), point)[0]


def by_autograd(method, value, function, baseline=None, steps=4):
    """Each element's attribution."""
    if method == "gradient":
        return slope(function, value)
    if method == "input_x_gradient":
        return value * slope(function, value)
    if method == "attribution_patching":
        return (baseline - value) * slope(function, value)
    points = [baseline + (n + 0.5) / steps * (value - baseline) for n in range(steps)]
    return (value - baseline) * sum(slope(function, point) for point in points) / steps


def attribution(of, by, target="t", name="a", data="d"):
    return f"attribute {name} on {data} {{\nof: {of}\nby: {by}\nevaluate: {target}\n}}\n"


def by_row(result):
    """For each row, the attributions of the units that it has."""
    rows = zip(*(cell.values for cell in result.cells.values()), strict=True)
    return [[value for value in row if value is not None] for row in rows]


def claim(sentence, settings, scope="instance(d)", name="c"):
    return f'claim {name} "A claim." {{\n{sentence}\nscope: {scope}\nprimary: {settings}\n}}\n'


def intervention(edits, target="t", name="e"):
    return f"intervene {name} on d {{\n{edits}\nevaluate: {target}\n}}\n"
