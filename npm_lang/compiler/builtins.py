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
        "python(text, text?, weights?: path)": (
            'What a function or class returns: `python("file.py:factory")`, or the two apart.'
            " `weights` is a safetensors file. It runs only with `--allow-python`."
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
        "synthetic(count: count, seed: seed, input: row_value, *: distribution)": (
            "Random rows, one distribution per column."
        ),
        "idx(path, labels: path, input: row_value)": (
            "Images and their labels in the IDX format of MNIST, gzipped or not, as the columns"
            " `image` and `label`."
        ),
        "nearest(to: data, in: data, same: row_value)": (
            "For each row of `to`, the row of `in` whose input is closest by L2 distance, among"
            " those with the same value of `same`. Ties go to the first."
        ),
        "take(data, count)": "The first rows.",
        "split(data, shares: shares, seed: seed)": (
            "A list of disjoint random parts, one per share. Rows with the same input stay"
            " together."
        ),
    },
    Type.DISTRIBUTION: {
        "normal(size?: count)": "A standard normal number, or a list of `size` of them.",
        "uniform(size?: count)": "A number from 0 to 1, or a list of `size` of them.",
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
        "direction(breakpoint, vector)": (
            "One unit's coordinate along a vector, which is scaled to length 1."
        ),
        "probe(breakpoint, label: label, on: data, penalty: positive)": (
            "The direction of a logistic regression of the label on one unit, fitted on those"
            " rows. It minimises the mean log loss plus `penalty` times half the squared weights."
        ),
        "top(amount, of: breakpoint, by: order, on?: data, rank?: ranking)": (
            "The units that a method ranks highest in each row, or once for all rows with `on`,"
            " or that a sweep's field does. A percentage is of the pool, rounded up. Ties go to"
            " the lower index."
        ),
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
    Type.GROUPING: {
        "position": "In `by`, keeps positions apart.",
        "magnitude": "In `match`, groups units by how far the replacement moves them.",
    },
    Type.REPLACEMENT: {
        "zero": "Zeros.",
        "constant(numbers)": "A number, or numbers shaped as a row or a token of the whole site.",
        "tensor(path, name?: text)": "As `constant`, from a `.safetensors` or `.npy` file.",
        "token_embedding(text)": "The embedding of one token, or at `input` its id.",
        "deleted": (
            "Takes whole tokens of `input` or `embedding` out of a text. Positions keep their"
            " numbers, and a deleted one reads as the token before it."
        ),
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
    Type.METHOD: {
        "gradient(target?: target)": (
            "The target's gradient. A method with no `target` takes that of its claim or"
            " experiment."
        ),
        "input_x_gradient(target?: target)": "The activation times the gradient.",
        "integrated_gradients(baseline: replacement, steps: count, target?: target)": (
            "Gradients at the midpoints of a straight path, on which the whole site moves from the"
            " baseline to its value."
        ),
        "attribution_patching(baseline: replacement, target?: target)": (
            "A first-order estimate of the effect of writing the baseline."
        ),
        "captum(text, baseline?: replacement, seed?: seed, target?: target, *: constant)": (
            "One of Captum's methods by its class name. Other options go to its `attribute`."
        ),
    },
    Type.CONTROL: {
        (
            "random_units(from: breakpoint, draws: count, seed: seed, alpha: alpha,"
            " match?: matching, strata?: count)"
        ): (
            "Distinct random sets of the subject's size, never the subject itself; all of them if"
            " there are no more than `draws`. With `match: magnitude`, each unit is drawn from the"
            " subject's own among `strata` equal groups (4 if not given)."
        ),
        "random_directions(draws: count, seed: seed, alpha: alpha)": (
            "Uniformly random directions in the space of the subject, a neuron or a direction."
        ),
        "label_permutation(draws: count, seed: seed, alpha: alpha)": (
            "For `encodes`: the same feature against shuffled labels."
        ),
        "random_weights(draws: count, seed: seed, alpha: alpha)": (
            "The whole test, fitting and selection included, with each parameter's numbers"
            " shuffled."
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
