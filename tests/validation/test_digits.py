"""On all of MNIST, the study's divergences and repairs are those of plain hooks."""

import gzip
import shutil
from collections import OrderedDict
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from torch import nn

import npm_lang
from tests.trajectories.by_hand import observed

STUDY = Path(__file__).parents[2] / "studies" / "digits.npm"
LAYERS = {name: f'module("{name}")' for name in ("h1", "h2", "h3")}


def mlp(folder):
    layers = OrderedDict(flat=nn.Flatten())
    for number, sizes in enumerate([(784, 256), (256, 128), (128, 64)], 1):
        layers |= {f"fc{number}": nn.Linear(*sizes), f"h{number}": nn.ReLU()}
    model = nn.Sequential(layers | {"out": nn.Linear(64, 10)})
    model.load_state_dict(load_file(folder / "mlp3.safetensors"))
    return model.requires_grad_(False)


def digits(folder, name, model):
    """The images, their labels, and whether the model is right about each."""

    def numbers(kind, header):
        content = gzip.decompress((folder / f"{name}-{kind}-ubyte.gz").read_bytes())
        return torch.frombuffer(bytearray(content[header:]), dtype=torch.uint8)

    images, labels = numbers("images-idx3", 16).view(-1, 784), numbers("labels-idx1", 8)
    return images, labels, model(images / 255).argmax(1) == labels


def errors_and_references(folder, model):
    train, train_labels, is_right = digits(folder, "train", model)
    test, labels, is_correct = digits(folder, "t10k", model)
    pools = [train[is_right & (train_labels == digit)].int() for digit in range(10)]
    references = [
        pools[label][(pools[label] - image).square_().sum(1, dtype=torch.int32).argmin()]
        for image, label in zip(test[~is_correct], labels[~is_correct], strict=True)
    ]
    return test[~is_correct] / 255, torch.stack(references) / 255


def test_the_study_agrees_with_plain_hooks(outside_data, tmp_path):
    folder = shutil.copytree(outside_data / "mnist", tmp_path / "data" / "mnist")
    (tmp_path / "studies").mkdir()
    report = npm_lang.run(shutil.copy(STUDY, tmp_path / "studies"))
    assert [(e.span.text, e.detail) for e in report.expectations if not e.passed] == []
    assert report.notes == ()

    model = mlp(folder)
    errors, references = errors_and_references(folder, model)
    divergence, sparse = report.results["divergence"], report.results["sparse"]
    points = [None] * len(errors)
    for name, label in LAYERS.items():
        own, (other, wanted) = observed(model, name, errors)[0], observed(model, name, references)
        distances = (own - other).norm(dim=1).tolist()
        assert divergence.cells[label].values == pytest.approx(distances, rel=1e-5)
        points = [p or (label if d > 5 else None) for p, d in zip(points, distances, strict=True)]
        chosen = (own - other).abs().topk(own.shape[1] // 20).indices
        found = observed(model, name, errors, own.scatter(1, chosen, other.gather(1, chosen)))[1]
        is_repaired = found.argmax(1) == wanted.argmax(1)
        assert [label in layers for layers in sparse.repairing_layers] == is_repaired.tolist()
    assert divergence.bifurcation_points == [point or "none" for point in points]
