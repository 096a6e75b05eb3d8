"""Tiny random transformers, on prompts of unequal length, against hand-written hooks."""

import itertools

import pytest
import torch
import transformers
from tokenizers import processors

from npm_lang.diagnostics import ScriptError
from tests.engine.comparison import assert_equals_plain
from tests.engine.hooks import assert_close, captured, hooked, intervention, put
from tests.engine.words import letter_tokenizer

BOS, MARY, JOHN = 50256, 5335, 1757
HEAD_WIDTH = 4
DATA = """
model m = huggingface("openai-community/gpt2", bos: true)
data d = rows(
  start: ["So", "After a long day at work", "And", "We all know very well that"],
  name: ["Mary", "John", "Tom", "Anna"],
  size: ["short", "long", "short", "long"],
  input: "{start} {name} said",
)
data other = d with (start: "Then one day", name: "Paul")
"""
TEXTS = [
    "So Mary said",
    "After a long day at work John said",
    "And Tom said",
    "We all know very well that Anna said",
]
# The names are the last tokens but one.
NAME = -2
DIFFERENCE = 'logit(" Mary") - logit(" John")'


@pytest.fixture(scope="module")
def tokenizer():
    return transformers.AutoTokenizer.from_pretrained("openai-community/gpt2")


@pytest.fixture(scope="module")
def gpt2():
    torch.manual_seed(0)
    config = transformers.GPT2Config(n_layer=2, n_head=2, n_embd=8, initializer_range=0.5)
    return transformers.GPT2LMHeadModel(config).eval()


@pytest.fixture(scope="module")
def prompts(tokenizer):
    return [[BOS, *ids] for ids in tokenizer(TEXTS)["input_ids"]]


@pytest.fixture(scope="module")
def donor(tokenizer):
    return [BOS, *tokenizer("Then one day Paul said")["input_ids"]]


@pytest.fixture
def results(run, gpt2, tokenizer):
    def results(text, **options):
        report = run(text, **{"model": gpt2, "tokenizer": tokenizer} | options)
        assert report.notes == ()
        return report.results

    return results


def difference(model, ids, changes):
    logits = hooked(model, ids, changes)[-1]
    return logits[MARY] - logits[JOHN]


def studies(edits):
    blocks = (
        f"intervene e{n} on d {{\n{edit}\nevaluate: {DIFFERENCE}\n}}\n"
        for n, edit in enumerate(edits)
    )
    return DATA + "".join(blocks)


def test_each_transformer_name_is_the_documented_tensor(results, gpt2, prompts, donor, optimize):
    base, every = gpt2.transformer, slice(None)
    places = {
        "embedding": (base.wte, "output", every),
        "residual(1)": (base.h[1], "input", every),
        "attention(0)": (base.h[0].attn, "output", every),
        "mlp(0)": (base.h[0].mlp, "output", every),
        "mlp_hidden(0)": (base.h[0].mlp.act, "output", every),
        "head(0, 1)": (base.h[0].attn.c_proj, "input", slice(HEAD_WIDTH, None)),
    }
    positions = {"last": -1, 'slot("name")': NAME}
    cases = list(itertools.product(places, positions))
    found = results(
        studies(f"{b} at {p} <- counterfactual(other)" for b, p in cases), optimize=optimize
    )
    for result, (name, position) in zip(found.values(), cases, strict=True):
        module, side, columns = places[name]
        index = (positions[position], columns)
        change = (module, side, put(index, captured(gpt2, donor, module, side)[index]))
        assert_close(result.values, [difference(gpt2, ids, [change]) for ids in prompts])


def test_each_replacement_writes_the_documented_value(results, gpt2, prompts, optimize):
    mlp, every = gpt2.transformer.h[0].mlp, slice(None)
    seen = [captured(gpt2, ids, mlp, "output") for ids in prompts]
    blank = [(gpt2.transformer.wte, "output", put(NAME, 0))]
    twins = [(seen[n] + seen[(n + 2) % 4]) / 2 for n in range(4)]
    cases = {
        "mlp(0) <- zero": (every, [0] * 4),
        "mlp(0) at 1 <- constant([1, 2, 3, 4, 5, 6, 7, 8])": (1, [torch.arange(1.0, 9)] * 4),
        "mlp(0) <- mean(over: d)": (every, [torch.cat(seen).mean(0)] * 4),
        "mlp(0) at last <- mean(over: d)": (-1, [sum(s[-1] for s in seen) / 4] * 4),
        "mlp(0) at content <- mean(over: d)": (
            slice(1, None),
            [torch.cat([s[1:] for s in seen]).mean(0)] * 4,
        ),
        "mlp(0) <- mean(over: d, by: row.size)": (every, [twin.mean(0) for twin in twins]),
        "mlp(0) <- mean(over: d, by: [position, row.size])": (every, twins),
        'mlp(0) <- original(under: [embedding at slot("name") <- zero])': (
            every,
            [captured(gpt2, ids, mlp, "output", blank) for ids in prompts],
        ),
    }
    found = results(studies(cases), optimize=optimize)
    for result, (index, values) in zip(found.values(), cases.values(), strict=True):
        changes = [[(mlp, "output", put(index, value))] for value in values]
        assert_close(result.values, map(difference, [gpt2] * 4, prompts, changes))


def test_resampling_averages_over_the_other_rows(results, gpt2, prompts, optimize):
    mlp = gpt2.transformer.h[0].mlp
    changes = [(mlp, "output", put(-1, captured(gpt2, ids, mlp, "output")[-1])) for ids in prompts]
    edit = "mlp(0) at last <- resample(from: d, draws: 3, seed: 5)"
    expected = [
        sum(difference(gpt2, ids, [change]) for change in changes if change is not own) / 3
        for ids, own in zip(prompts, changes, strict=True)
    ]
    assert_close(results(studies([edit]), optimize=optimize)["e0"].values, expected)


def test_a_sweep_restores_each_head_under_its_other_lines(results, gpt2, prompts, optimize):
    text = f"""{DATA}
    sweep s on d {{
      embedding at slot("name") <- zero
      each head(all, all) <- original
      evaluate: {DIFFERENCE}
    }}"""
    cells = results(text, optimize=optimize)["s"].cells
    for layer, head in itertools.product(range(2), range(2)):
        module = gpt2.transformer.h[layer].attn.c_proj
        index = (slice(None), slice(head * HEAD_WIDTH, (head + 1) * HEAD_WIDTH))
        total = 0
        for ids in prompts:
            restore = put(index, captured(gpt2, ids, module, "input")[index])
            changes = [(gpt2.transformer.wte, "output", put(NAME, 0)), (module, "input", restore)]
            total += difference(gpt2, ids, changes)
        assert_close([cells[f"head({layer}, {head})"].value], [total / 4])


def test_each_target_reads_the_documented_number(results, gpt2, prompts, optimize):
    first, second = (block.mlp for block in gpt2.transformer.h)
    edit = [(first, "output", put(slice(1, None), 0))]

    def expected(ids):
        old, new = hooked(gpt2, ids).double(), hooked(gpt2, ids, edit).double()
        inner = captured(gpt2, ids, second, "output", edit)
        log_p, log_q = old[-1].log_softmax(0), new[-1].log_softmax(0)
        others = torch.cat([new[-1, :MARY], new[-1, MARY + 1 :]])
        return {
            'logit(" Mary")': new[-1, MARY],
            "logit(token_id(7)) at 1": new[1, 7],
            "output[9]": new[-1, 9],
            'probability(" Mary") * 100000': log_q[MARY].exp() * 100000,
            'log_probability(" John")': log_q[JOHN],
            'margin(" Mary")': new[-1, MARY] - others.max(),
            "logit(predicted)": new[-1, old[-1].argmax()],
            'logit(" Mary") > logit(" John")': new[-1, MARY] > new[-1, JOHN],
            "kl": (log_p.exp() * (log_p - log_q)).sum(),
            "distance": (new[-1] - old[-1]).norm(),
            "distance(mlp(1))": (inner - captured(gpt2, ids, second, "output")).norm(),
            "activation(neuron(mlp(1), 3) at last)": inner[-1, 3],
        }

    rows = [expected(ids) for ids in prompts]
    text = intervention(DATA, "mlp(0) at content <- zero", f"[{', '.join(rows[0])}]")
    found = results(text, optimize=optimize)["e"].targets
    for effect, name in zip(found.values(), rows[0], strict=True):
        assert_close(effect.values, [row[name] for row in rows])


def test_editing_a_tied_embedding_leaves_the_weights_and_the_digest(run, gpt2, tokenizer):
    assert gpt2.lm_head.weight is gpt2.transformer.wte.weight
    weights, text = gpt2.lm_head.weight.clone(), studies(["embedding <- zero"])
    first, second = (run(text, model=gpt2, tokenizer=tokenizer) for _ in range(2))
    assert torch.equal(weights, gpt2.lm_head.weight)
    assert first.model.digest == second.model.digest


@pytest.mark.parametrize(
    ("wanted", "adds_its_own"), [(True, True), (False, True), (False, False)], ids=str
)
def test_there_is_one_bos_or_none_and_a_slot_hits_its_word(
    results, gpt2, prompts, wanted, adds_its_own
):
    tokenizer = transformers.AutoTokenizer.from_pretrained("openai-community/gpt2")
    if adds_its_own:
        tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
            "<|endoftext|> $A", special_tokens=[("<|endoftext|>", BOS)]
        )
    text = studies(['embedding at slot("name") <- zero']).replace("true", str(wanted).lower())
    change = [(gpt2.transformer.wte, "output", put(NAME, 0))]
    expected = [difference(gpt2, ids[not wanted :], change) for ids in prompts]
    assert_close(results(text, tokenizer=tokenizer)["e0"].values, expected)


@pytest.mark.parametrize(
    ("data", "edit", "target", "code"),
    [
        (DATA, "mlp(0) <- zero", 'logit(" Mary Jane")', "multi-token-answer"),
        (DATA, "mlp(0) <- zero", 'logit("Mary")', "unspaced-answer"),
        (DATA.replace('said"', 'said "'), "mlp(0) <- zero", 'logit("Mary")', "trailing-space"),
        (DATA, "mlp(0) <- counterfactual(other)", DIFFERENCE, "misaligned-pair"),
    ],
    ids=["two tokens", "no space", "trailing space", "unequal pair"],
)
def test_a_misleading_answer_or_pair_is_an_error_that_names_the_row(
    results, data, edit, target, code
):
    with pytest.raises(ScriptError) as failure:
        results(intervention(data, edit, target))
    assert failure.value.diagnostics[0].code == code
    assert "row" in failure.value.diagnostics[0].message


LETTER_DATA = """
model m = huggingface("unused", bos: false)
data d = rows(x: ["b a c", "d e f g h i j k l", "a c e g a"], input: row.x)
"""
LETTER_IDS = [[1, 0, 2], [3, 4, 5, 6, 7, 8, 9, 10, 11], [0, 2, 4, 6, 0]]
SMALL = {"vocab_size": 12, "initializer_range": 0.5, "bos_token_id": 0, "eos_token_id": 0}


def llama(attention):
    sizes = {"hidden_size": 8, "intermediate_size": 16, "num_hidden_layers": 2, "head_dim": 6}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2, "attn_implementation": attention}
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(**SMALL, **sizes, **heads))


def distilbert(attention):
    sizes = {"dim": 8, "hidden_dim": 16, "n_layers": 2, "n_heads": 2}
    config = transformers.DistilBertConfig(**SMALL, **sizes, attn_implementation=attention)
    return transformers.DistilBertForSequenceClassification(config)


@pytest.mark.parametrize("attention", ["sdpa", "eager"])
@pytest.mark.parametrize(
    ("build", "name"),
    [
        (llama, "model.layers.0.self_attn.k_proj"),
        (llama, "model.layers.0.mlp"),
        (distilbert, "distilbert.transformer.layer.0.attention.v_lin"),
        (distilbert, "distilbert.transformer.layer.0.ffn"),
    ],
)
def test_other_families_agree_with_hooks(results, build, name, attention):
    model = build(attention).eval()
    text = intervention(LETTER_DATA, f'module("{name}") at [1, last] <- zero')
    found = results(text, model=model, tokenizer=letter_tokenizer())["e"].values
    change = [(model.get_submodule(name), "output", put([1, -1], 0))]
    logits = [hooked(model, ids, change) for ids in LETTER_IDS]
    assert_close(found, [row[-1] for row in logits] if build is llama else logits)


def test_a_classifier_that_finds_the_last_token_by_the_pad_id_is_not_padded():
    config = transformers.GPT2Config(n_layer=1, n_head=2, n_embd=8, pad_token_id=11, **SMALL)
    model = transformers.GPT2ForSequenceClassification(config)
    text = intervention(LETTER_DATA, "mlp(0) <- zero")
    (note,) = assert_equals_plain(text, model=model, tokenizer=letter_tokenizer())
    assert "alone" in note
