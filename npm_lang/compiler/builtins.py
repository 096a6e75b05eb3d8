"""Each built-in's signature and documentation, for the checker and the reference page."""

from __future__ import annotations

import re

from attrs import frozen

from npm_lang.compiler.terms import Type


@frozen
class Builtin:
    """In a signature `?` marks what may be left out, and `*` stands for any other name."""

    signature: str
    documentation: str
    name: str
    returns: Type
    positional: tuple[str, ...]
    required_positional: int
    options: dict[str, str]
    required_options: tuple[str, ...]

    @property
    def needs_arguments(self) -> bool:
        return bool(self.required_positional or self.required_options or "*" in self.options)


def _builtin(returns: Type, signature: str, documentation: str) -> Builtin:
    name, *parameters = filter(None, re.split(r"[(),]\s*", signature))
    positional = [parameter for parameter in parameters if ":" not in parameter]
    named = dict(parameter.split(": ") for parameter in parameters if ":" in parameter)
    return Builtin(
        signature,
        documentation,
        name,
        returns,
        tuple(kind.rstrip("?") for kind in positional),
        sum(not kind.endswith("?") for kind in positional),
        {option.rstrip("?"): kind for option, kind in named.items()},
        tuple(option for option in named if option[-1] not in "?*"),
    )


_LIBRARY: dict[Type, dict[str, str]] = {
    Type.MODEL: {
        "huggingface(text, bos?: boolean, dtype?: dtype, revision?: text)": (
            "A model and its tokenizer, by hub id or local folder, in float32 unless `dtype` says"
            " otherwise. `bos` must be written for a language model whose tokenizer adds none."
        ),
        "sequential(*: layer)": "Named layers, each fed by the one before.",
        "parallel(*: layer)": "The sum of named layers, all fed the same input.",
        "linear(numbers, count?, bias?: numbers)": (
            "`linear(weights)` has one list per output. `linear(inputs, outputs)` has a bias and"
            " takes its numbers from `with (weights: path)` or `with (seed: n)`."
        ),
        "embed(numbers, count?)": (
            "A look-up table: one list per token id, or `embed(tokens, width)`."
        ),
        "conv(numbers, count?, bias?: numbers, kernel?: count, stride?: count, padding?: size)": (
            "A 2-D convolution: weights shaped [outputs, inputs, height, width], or"
            " `conv(inputs, outputs, kernel: k)`."
        ),
        "relu": "max(0, x).",
        "gelu": "The exact Gaussian error linear unit.",
        "tanh": "The hyperbolic tangent.",
        "sigmoid": "The logistic function.",
        "max_pool(count)": "2-D max pooling over squares of that size.",
        "flatten": "Joins all of a row's axes into one.",
        "identity": "Passes its input on, to give a breakpoint a name.",
    },
    Type.DATA: {
        "rows(input: row_value, *: list)": "Rows written out, one list per column.",
        "table(path, input: row_value, delimiter?: delimiter, encoding?: text)": (
            "A CSV file, or TSV if named `.tsv`, whose first line names the columns. It is read"
            " as UTF-8 unless `encoding` says otherwise."
        ),
        "take(data, count)": "The first rows.",
        "split(data, shares: shares, seed: seed)": (
            "A list of disjoint random parts, one per share. Rows with the same input stay"
            " together."
        ),
    },
    Type.BREAKPOINT: {
        "input": "The model's input.",
        "module(name, call?: size, field?: field)": (
            "A module's output. `call` picks one of several calls, from 0, and `field` one of"
            " several tensors."
        ),
        "module_input(name, call?: size, field?: field)": (
            "A module's first tensor argument, or the one that `field` names."
        ),
        "neuron(breakpoint, indices)": "Slices along the last axis.",
        "channel(breakpoint, indices)": "Slices along axis 1.",
        "token(breakpoint, position)": "Slices along the sequence axis.",
        "chunk(breakpoint, indices, of: integer)": "Equal parts of the last axis.",
        "embedding": "Token embeddings, before positions are added.",
        "residual(indices)": "The input of a block.",
        "attention(indices)": "The output of a block's attention sublayer.",
        "mlp(indices)": "The output of a block's MLP.",
        "mlp_hidden(indices)": "The activations inside a block's MLP.",
        "head(indices, indices)": (
            "By layer and head: its slice of the input of the attention output projection."
        ),
    },
    Type.POSITION: {
        "all": "Every real token. As an index, every index.",
        "first": "The first token, which is the BOS token if there is one.",
        "last": "Each row's last token.",
        "prompt": "Every token of the input.",
        "content": "Every token but those that the tokenizer or `bos` added.",
        "slot(text)": "The tokens that a column filled in the input's template.",
        "span(row_text)": "The tokens that cover a text, which must occur once in the input.",
    },
    Type.GROUPING: {"position": "In `by`, keeps positions apart."},
    Type.REPLACEMENT: {
        "zero": "Zeros.",
        "constant(numbers)": "A number, or one per element of the unit.",
        "original(under?: edits)": "This row's value in the unedited run, or under those edits.",
        "counterfactual(data)": "The value in the run of the matching row.",
        "mean(over: data, by?: grouping)": (
            "The mean over the rows, and over the positions that the breakpoint names with `at`"
            " (all real tokens if none). `by` keeps groups apart."
        ),
        "resample(from: data, draws: count, seed: seed)": (
            "The value of other rows, never one with the same input. The target is averaged over"
            " the draws."
        ),
    },
    Type.TARGET: {
        "output": "The model's output; for a language model, the logits at `last`.",
        "logit(answer)": "The output for a class or a next token.",
        "probability(answer)": "Its softmax probability.",
        "log_probability(answer)": "The logarithm of that.",
        "margin(answer)": "Its logit minus the best other one.",
        "predicted": "The class or token that the unedited run ranks first.",
        "kl": "KL(unedited ‖ edited) of the output's softmax, in nats.",
        "distance(breakpoint?)": "The L2 distance from the unedited output, or activation.",
        "activation(breakpoint)": "The value of one unit.",
    },
    Type.TOKEN: {"token_id(size)": "A token by its number in the vocabulary."},
    Type.CONTROL: {
        "random_units(from: breakpoint, draws: count, seed: seed, alpha: alpha)": (
            "Distinct random sets of the subject's size, never the subject itself; all of them if"
            " there are no more than `draws`."
        ),
    },
    Type.SCOPE: {
        "instance(data, at_least?: share)": "Judges each row.",
        "finite_sample(data)": "Judges the mean over exactly these rows.",
        "population(data, confidence: confidence, cluster?: row_value)": (
            "Judges an interval for the population that the rows, or their clusters, sample."
        ),
    },
}

BUILTINS: dict[str, Builtin] = {
    builtin.name: builtin
    for returns, entries in _LIBRARY.items()
    for builtin in (_builtin(returns, *entry) for entry in entries.items())
}

# What these mean in a model is up to its `architecture` map.
MAPPED_NAMES = ("embedding", "residual", "attention", "mlp", "mlp_hidden", "head")
ANSWER_TARGETS = ("logit", "probability", "log_probability", "margin")
