"""Scripts about a weighted sum of its inputs, whose every effect can be worked out by hand."""


def adder(weights, inputs, bias=0, columns=""):
    """`u(i)` is input i, `units` are all of them, `y` is the sum and `d` the rows."""
    return f"""
model m = sequential(h: identity(), out: linear([{list(weights)}], bias: [{bias}]))
data d = rows(x: {inputs}, {columns} input: row.x)
define u(i) = neuron(module("h"), i)
breakpoint units = u(all)
target y = output[0]
"""


def claim(sentence, scope, *roles, name="c"):
    """The first role line is the primary, and others name their own role."""
    lines = "\n".join([sentence, f"scope: {scope}", f"primary: {roles[0]}", *roles[1:]])
    return f'claim {name} "A statement." {{\n{lines}\n}}\n'


def codes(result):
    return {finding.code for finding in result.findings}


def control(draws, alpha="5%", pool="units", seed=0):
    return f"random_units(from: {pool}, draws: {draws}, seed: {seed}, alpha: {alpha})"
