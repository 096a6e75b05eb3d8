"""On texts of unequal length, divergences and repairs are those of plain hooks."""

import random

import pytest
import torch
from transformers import GPT2Config, GPT2LMHeadModel

from npm_lang.diagnostics import ScriptError
from tests.engine.comparison import assert_equals_plain
from tests.engine.words import LETTERS, letter_tokenizer
from tests.trajectories.by_hand import observed

DRAWS = random.Random(0)
PAIRS = [[DRAWS.choices(range(12), k=2 + n % 4) for _ in "ab"] for n in range(24)]
OWN, OTHER = (
    ", ".join('"' + " ".join(LETTERS[token] for token in pair[side]) + '"' for pair in PAIRS)
    for side in (0, 1)
)
LAYER = "transformer.h.0.mlp"
KEYS = f'reference: d with (text: row.other)\n at: module("{LAYER}")'
# The tests' own network stands in for this one, and takes its `bos`.
MODEL = 'model m = huggingface("openai-community/gpt2", bos: false)\n'
DATA = MODEL + f"data d = rows(text: [{OWN}], other: [{OTHER}], input: row.text)\n"
COMPARE = f"compare e on d {{\n {KEYS}\n epsilon: 1\n}}\n"
REPAIR = f"repair e on d {{\n {KEYS}\n most_different: 50%\n}}\n"


@pytest.fixture
def gpt2():
    torch.manual_seed(0)
    sizes = {"vocab_size": 12, "n_embd": 8, "n_layer": 2, "n_head": 2, "n_positions": 8}
    config = GPT2Config(**sizes, initializer_range=1.0, bos_token_id=0, eos_token_id=0)
    return GPT2LMHeadModel(config).eval()


def runs(gpt2):
    for pair in PAIRS:
        own, other = (torch.tensor([tokens]) for tokens in pair)
        yield own, observed(gpt2, LAYER, own)[0], *observed(gpt2, LAYER, other)


def test_a_divergence_spans_all_of_a_row_s_tokens(measure, gpt2):
    result = measure(DATA + COMPARE, model=gpt2, tokenizer=letter_tokenizer())
    expected = [float((own - other).norm()) for _, own, other, _ in runs(gpt2)]
    assert result.totals == pytest.approx(expected, rel=1e-5)


def test_the_most_different_elements_are_chosen_across_a_row_s_tokens(measure, gpt2):
    expected = []
    for tokens, own, other, wanted in runs(gpt2):
        chosen = (own - other).abs().flatten().topk(own.numel() // 2).indices
        own.view(-1)[chosen] = other.view(-1)[chosen]
        found = observed(gpt2, LAYER, tokens, own)[1]
        expected.append(bool(found.logits[0, -1].argmax() == wanted.logits[0, -1].argmax()))
    result = measure(DATA + REPAIR, model=gpt2, tokenizer=letter_tokenizer())
    assert set(expected) == {True, False}
    assert list(map(bool, result.repairing_layers)) == expected


@pytest.mark.parametrize("experiment", [COMPARE, REPAIR], ids=["compare", "repair"])
def test_token_ids_have_no_distance(run, gpt2, experiment):
    text = DATA + experiment.replace(f'module("{LAYER}")', "input")
    with pytest.raises(ScriptError, match="`input` holds token ids"):
        run(text, model=gpt2, tokenizer=letter_tokenizer())


@pytest.mark.parametrize("memory", [2**30, 30_000])
@pytest.mark.parametrize("position", ["all", "last"])
def test_optimised_equals_plain_in_batches_of_any_size(gpt2, memory, position):
    text = DATA + COMPARE + REPAIR.replace("repair e", "repair r")
    text = text.replace('.mlp")', f'.mlp") at {position}')
    assert assert_equals_plain(text, model=gpt2, tokenizer=letter_tokenizer(), memory=memory) == ()
