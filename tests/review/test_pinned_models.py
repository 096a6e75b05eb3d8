"""Hugging Face models in a lock, with the hub played by a stand-in loader."""

import pytest
import torch

import npm_lang
from npm_lang.binding import huggingface
from tests.review.project import codes


def declare(draft, name):
    draft.edit("sequential(hidden: identity(), out: linear([[3, 1]]))", f'huggingface("{name}")')
    # Half of the mean output, of which such a model allows no percentage.
    draft.edit("50%", "5", "team.npm")


@pytest.fixture
def hub(draft, monkeypatch):
    state = {"weights": [3.0, 1.0], "revision": "aaaa"}

    def load_model(_):
        model = torch.nn.Sequential()
        model.hidden, model.out = torch.nn.Identity(), torch.nn.Linear(2, 1, bias=False)
        model.out.weight.data = torch.tensor([state["weights"]])
        return model

    monkeypatch.setattr(huggingface, "load_model", load_model)
    monkeypatch.setattr(huggingface, "load_tokenizer", lambda _: None)
    monkeypatch.setattr(huggingface, "hub_revision", lambda _: state["revision"])
    declare(draft, "lab/adder")
    draft.register()
    draft.merge()
    return state


def test_a_model_that_moved_before_the_run(draft, hub):
    hub.update(weights=[9.0, 1.0], revision="bbbb")
    assert draft.run().standings == {"first": "unsupported"}
    assert "the model that ran is not the registered one" in draft.failures()
    assert "revision aaaa" in draft.failures()


def test_a_model_that_moved_after_the_run_is_amended_and_run_later(draft, hub):
    draft.run()
    draft.merge()
    hub.update(weights=[1.0, 3.0], revision="bbbb")
    assert "is not the one that the evidence names" in draft.failures(replay="sample")
    draft.register("The hub moved.")
    assert draft.failures() == ""
    assert any("revision aaaa → " in text for _, text, _ in draft.changes())
    draft.merge()
    claim = draft.run().claims["first"]
    assert draft.failures(replay="all") == ""
    assert [version.standing for version in claim.versions] == ["supported", "contradicted"]
    assert claim.versions[1].changes[0].text.startswith("the model moved")
    assert {"other_checkpoint", "amended_after_evidence"} <= codes(claim)


def test_a_folder_cannot_pass_for_the_hub_model_of_its_name(draft, hub):
    (folder := draft.folder / "lab/adder").mkdir(parents=True)
    (folder / "config.json").write_text("{}")
    moved = 'model huggingface("lab/adder") → huggingface("./lab/adder")'
    assert draft.changes() == [("", moved, "unclear")]


def test_a_local_model_s_line_ends_do_not_count_and_its_content_does(draft):
    declare(draft, "local")
    (config := draft.folder / "local/config.json").parent.mkdir()

    def digest_with(content):
        config.write_bytes(content)
        return npm_lang.audit(draft.script).claims["first"].digest

    assert digest_with(b"{\n}\n") == digest_with(b"{\r\n}\r\n") != digest_with(b'{"n": 1}')
