"""Positions, donors and architecture maps in a tiny GPT-2 that reads real tokens."""

import pytest
import torch

import npm_lang
from npm_lang.diagnostics import ScriptError
from tests.audit.adders import claim

transformers = pytest.importorskip("transformers")

# The rows are BOS|Then| Mary| met| John| there and BOS|Then| New| York| met| Tom| there.
PREAMBLE = """
model m = huggingface("openai-community/gpt2", bos: true)
data d = rows(a: ["Mary", "New York"], b: ["John", "Tom"], p: [2, 5],
  input: "Then {a} met {b} there")
data other = d with (a: "Anna", b: "Paul")
"""
BOS = "<|endoftext|>"


@pytest.fixture(scope="module")
def live():
    torch.manual_seed(0)
    config = transformers.GPT2Config(n_layer=1, n_head=2, n_embd=4, n_positions=16)
    tokenizer = transformers.AutoTokenizer.from_pretrained("openai-community/gpt2")
    return {"model": transformers.GPT2LMHeadModel(config).eval(), "tokenizer": tokenizer}


POSITIONS = {
    "first": [BOS, BOS],
    "last": [" there", " there"],
    "3": [" met", " York"],
    "-2": [" John", " Tom"],
    "row.p": [" Mary", " Tom"],
    "last - 2": [" met", " met"],
    'slot("a")': [" Mary", " New York"],
    'slot("a")[-1]': [" Mary", " York"],
    'slot("a")[-1] + 1': [" met", " met"],
    'span("met {b}")': [" met John", " met Tom"],
    '[first, slot("b")]': [f"{BOS} John", f"{BOS} Tom"],
    '(content except slot("a"))': ["Then met John there", "Then met Tom there"],
    "all": [f"{BOS}Then Mary met John there", f"{BOS}Then New York met Tom there"],
}


def test_positions_name_the_right_tokens(run, live):
    traces = (f"trace t{n} on d {{ at: input at {p} }}\n" for n, p in enumerate(POSITIONS))
    results = run(PREAMBLE + "".join(traces), **live).results
    found = {}
    for position, result in zip(POSITIONS, results.values(), strict=True):
        (cell,) = result.cells.values()
        ids = [row.astype(int).reshape(-1).tolist() for row in cell.values]
        found[position] = list(map(live["tokenizer"].decode, ids))
    assert found == POSITIONS


@pytest.mark.parametrize(
    ("edit", "code"),
    [
        ("embedding at 6 <- zero", "position-out-of-range"),
        ("embedding at last + 1 <- zero", "position-out-of-range"),
        ("embedding at first - 1 <- zero", "position-out-of-range"),
        ('embedding at slot("a")[1] <- zero', "position-out-of-range"),
        ('embedding at slot("p") <- zero', "unknown-column"),
        ('embedding at span("he") <- zero', "bad-position"),
        ("embedding <- counterfactual(other)", "misaligned-pair"),
        ("embedding at 4 <- counterfactual(other)", "misaligned-pair"),
        ('embedding at slot("a") <- counterfactual(other)', "misaligned-pair"),
        ("embedding <- mean(over: d, by: position)", "misaligned-pair"),
    ],
)
def test_a_position_that_some_row_lacks_or_cannot_match_is_refused(run, live, edit, code):
    with pytest.raises(ScriptError) as failure:
        run(PREAMBLE + f"intervene e on d {{\n{edit}\nevaluate: kl\n}}", **live)
    assert failure.value.diagnostics[0].code == code


def test_a_slot_is_patched_from_the_donor_s_slot_wherever_that_is(run, live):
    edit = 'embedding at slot("b") <- counterfactual(other)'
    script = PREAMBLE + f'intervene e on d {{\n{edit}\nevaluate: logit(" {{b}}")\n}}'
    expected = []
    for text, answer in [("Mary met Paul", " John"), ("New York met Paul", " Tom")]:
        ids = live["tokenizer"](f"{BOS}Then {text} there", return_tensors="pt").input_ids
        (token,) = live["tokenizer"](answer).input_ids
        expected.append(live["model"](ids).logits[0, -1, token].item())
    assert run(script, **live).results["e"].values == pytest.approx(expected, abs=1e-6)


MAP = """
architecture mine {
  when: config.model_type == "gpt2"
  layers: config.n_layer
  mlp(l) = module("h.{l}.mlp")
}
"""
STUDY = (
    PREAMBLE
    + MAP
    + claim(
        'replacing mlp(0) at slot("b") increases distance(residual_out)',
        "finite_sample(d)",
        "replacement = counterfactual(other), min_effect = 0.1",
    )
    + 'breakpoint residual_out = module("ln_f")\n'
)


def test_text_evidence_does_not_outlive_a_change(write, live):
    path = write(STUDY)
    assert npm_lang.run(path, **live).claims["c"].primary.rows == 2
    changes = [
        ("{b} there", "{b} here"),
        ("{a} met {b}", "{b} met {a}"),
        ('at slot("b")', "at last"),
        ('module("h.{l}.mlp")', 'module("h.{l}.ln_2")'),
        ('b: "Paul"', 'b: "Mark"'),
        ("bos: true", "bos: false"),
    ]
    for old, new in changes:
        write(STUDY.replace(old, new))
        assert npm_lang.audit(path).claims["c"].standing == "not_evaluated", new
    write(STUDY)
    assert npm_lang.audit(path).claims["c"].primary.rows == 2
