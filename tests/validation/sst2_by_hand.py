"""The SST-2 study with a plain hook, one sentence at a time. Its expectations come from here.

python -m tests.validation.sst2_by_hand PATH/sst2_dev.tsv
"""

import sys
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
SENTENCES = 100
TOP = 2
MIN_DROP = 0.5


def margins(model, embeddings):
    """Positive minus negative, with `embeddings` written over the word embeddings."""
    hook = model.get_input_embeddings().register_forward_hook(lambda *_: embeddings)
    try:
        logits = model(torch.zeros(embeddings.shape[:2], dtype=torch.long)).logits
    finally:
        hook.remove()
    return logits[:, 1] - logits[:, 0]


def shares_lost(model, embeddings, fillers):
    """The share of one sentence's margin that each replacement of its top tokens takes away."""
    leaf = embeddings[None].clone().requires_grad_()
    (margin,) = margins(model, leaf)
    (gradient,) = torch.autograd.grad(margin.abs(), leaf)
    scores = (gradient[0] * embeddings).sum(-1).abs()
    chosen = torch.zeros(len(embeddings), dtype=torch.bool)
    chosen[1 + scores[1:-1].topk(TOP).indices] = True
    filled = torch.stack([embeddings.where(~chosen[:, None], f) for f in fillers.values()])
    edited = torch.cat([margins(model, filled), margins(model, embeddings[None, ~chosen])])
    return dict(zip([*fillers, "deleted"], (1 - edited / margin.item()).tolist(), strict=True))


def main(path):
    lines = path.read_text(encoding="utf-8").splitlines()[1 : 1 + SENTENCES]
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForSequenceClassification.from_pretrained(MODEL).eval().requires_grad_(False)
    table = model.get_input_embeddings().weight
    sentences = [table[tokenizer(line.split("\t")[0]).input_ids] for line in lines]
    fillers = {name: table[tokenizer.vocab[name]] for name in ("[MASK]", "[UNK]", "[PAD]")}
    fillers |= {"zero": torch.zeros_like(table[0]), "mean": torch.cat(sentences).mean(0)}
    rows = [shares_lost(model, embeddings, fillers) for embeddings in sentences]

    for name in rows[0]:
        supported = [n for n, row in enumerate(rows) if row[name] >= MIN_DROP]
        unlike = sum((row[name] >= MIN_DROP) != (row["[MASK]"] >= MIN_DROP) for row in rows)
        print(f"{name}: supports {len(supported)}, reverses [MASK] on {unlike}; rows {supported}")
    votes = [sum(lost >= MIN_DROP for lost in row.values()) for row in rows]
    print(f"all support: {votes.count(len(rows[0]))}; none does: {votes.count(0)}")
    closest = min(abs(lost - MIN_DROP) for row in rows for lost in row.values())
    print(f"closest to the threshold: {closest:.4f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
