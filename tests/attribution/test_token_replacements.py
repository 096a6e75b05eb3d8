"""Replacements of tokens, against the model run on other token ids."""

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from tests.attribution import subjects
from tests.attribution.subjects import MASK, PROMPTS, claim, intervention
from tests.engine.hooks import assert_close, hooked, put


def score(reader, ids, changes=()):
    return reader.score(hooked(reader.model, ids, changes)).item()


def results(run, reader, edits, **options):
    blocks = (intervention(edit, name=f"e{n}") for n, edit in enumerate(edits))
    report = run(reader.script + "".join(blocks), **reader.options, **options)
    assert report.notes == ()
    return [result.values for result in report.results.values()]


def test_replaced_and_deleted_tokens_equal_other_ids(run, reader, optimize):
    cases = {
        'embedding at 1 <- token_embedding("[MASK]")': lambda ids: [ids[0], MASK, *ids[2:]],
        'input at last <- token_embedding("[MASK]")': lambda ids: [*ids[:-1], MASK],
        "input at 1..2 <- constant([0, 5, 6, 0, 0, 0])": lambda ids: [ids[0], 5, 6, *ids[3:]],
        "token(embedding, 1) <- deleted": lambda ids: [ids[0], *ids[2:]],
        "input at last <- deleted": lambda ids: ids[:-1],
        "input at first <- deleted": lambda ids: ids[1:],
        "input at [1, last] <- deleted": lambda ids: [ids[0], *ids[2:-1]],
        "words <- deleted": lambda ids: ids[:1],
        'input at 1 <- deleted\ninput at 2 <- token_embedding("[MASK]")': (
            lambda ids: [ids[0], MASK, *ids[3:]]
        ),
    }
    found = results(run, reader, cases, optimize=optimize)
    assert_close(found, [[score(reader, f(ids)) for ids in PROMPTS] for f in cases.values()], 1e-9)


def test_tensors_from_files(run, reader, optimize, tmp_path):
    numbers = np.random.default_rng(0).normal(size=(6, 8))
    np.save(tmp_path / "by_token.npy", numbers)
    save_file({"one": numbers[0], "other": numbers[1]}, tmp_path / "two.safetensors")
    edits = [
        'embedding at content <- tensor("by_token.npy")',
        'neuron(embedding, 2..4) at last <- tensor("two.safetensors", name: "other")',
    ]
    values, site = torch.from_numpy(numbers), (reader.embedding, "output")
    expected = [
        [score(reader, i, [(*site, put(slice(1, None), values[1 : len(i)]))]) for i in PROMPTS],
        [score(reader, i, [(*site, put((-1, slice(2, 5)), values[1, 2:5]))]) for i in PROMPTS],
    ]
    assert_close(results(run, reader, edits, optimize=optimize), expected, 1e-9)


def test_deletion_with_given_edits_and_in_sufficiency(run, reader, optimize):
    deleting, zeroing = "[input at 1 <- deleted]", "[mlp(0) at 2 <- zero]"
    claims = [
        ("token(input, 1) necessary_for t", f"replacement = deleted, given = {zeroing}"),
        ("mlp(0) at 2 necessary_for t", f"replacement = zero, given = {deleting}"),
    ]
    script = "".join(
        claim(sentence, f"{settings}, min_effect = 1", name=f"c{n}")
        for n, (sentence, settings) in enumerate(claims)
    )
    settings = "within = words, replacement = deleted, min_recovered = 50%"
    script += claim("token(embedding, last) sufficient_for t", settings)
    report = run(reader.script + script, optimize=optimize, **reader.options)
    one, other, kept = (found.configurations[0] for found in report.claims.values())
    moved = [(reader.mlp, "output", put(1, 0))]
    both = np.mean([score(reader, [ids[0], *ids[2:]], moved) for ids in PROMPTS])
    assert (one.value, other.value) == pytest.approx((both, both))
    assert kept.value == pytest.approx(np.mean([score(reader, [i[0], i[-1]]) for i in PROMPTS]))
    assert kept.reference == pytest.approx(score(reader, PROMPTS[0][:1]))


def test_curves_of_deletion(run, reader, optimize):
    script = reader.script + (
        "curve c on d {\nof: words\nby: input_x_gradient\nsizes: [1, 100%]\nreplacement: deleted\n"
        "draws: 0\nseed: 0\nevaluate: t\n}\n"
    )
    found = run(script, optimize=optimize, **reader.options).results["c"]
    scores = []
    for ids in PROMPTS:
        ends = subjects.downstream(reader.model, ids, reader.embedding, "output", reader.score)
        best = 1 + subjects.by_autograd("input_x_gradient", *ends)[1:].sum(1).abs().argmax()
        texts = (ids[:best] + ids[best + 1 :], ids[:1], [ids[0], ids[best]], ids)
        scores.append([score(reader, text) for text in texts])
    assert_close(found.removal.values + found.retention.values, np.mean(scores, 0), 1e-9)


def test_a_deleted_position_reads_as_the_edited_token_before_it(run, reader):
    edits = "input at 2 <- deleted\nmlp(0) at 1 <- constant(7)"
    script = reader.script + intervention(edits, "activation(neuron(mlp(0), 0) at 2)")
    assert run(script, **reader.options).results["e"].values == [7] * 4


@pytest.mark.parametrize("edit", ["token(input, 2)", "mlp(0) at 2"])
def test_an_edit_of_a_deleted_token_changes_nothing(run, reader, edit):
    # Only in the second row is token 2 the last.
    replacement = "deleted" if "input" in edit else "zero"
    settings = f"replacement = {replacement}, min_effect = 99, given = [input at last <- deleted]"
    found = run(reader.script + claim(f"{edit} necessary_for t", settings), **reader.options)
    assert found.claims["c"].row_standings == [
        "inconclusive" if len(ids) == 3 else "contradicted" for ids in PROMPTS
    ]


def test_each_name_in_distilbert_is_the_documented_tensor(run, optimize):
    reader = subjects.reader("distilbert")
    first, second = reader.model.distilbert.transformer.layer
    places = {
        "embedding": (reader.embedding, "output", slice(None)),
        "residual(1)": (first, "output", slice(None)),
        "attention(1)": (second.attention.out_lin, "output", slice(None)),
        "mlp(0)": (first.ffn.lin2, "output", slice(None)),
        "mlp_hidden(0)": (first.ffn.activation, "output", slice(None)),
        "head(1, 1)": (second.attention.out_lin, "input", slice(4, None)),
    }
    found = results(run, reader, (f"{b} at first <- zero" for b in places), optimize=optimize)
    expected = [
        [score(reader, ids, [(module, side, put((0, columns), 0))]) for ids in PROMPTS]
        for module, side, columns in places.values()
    ]
    assert_close(found, expected, 1e-9)
