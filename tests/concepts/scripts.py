"""Pieces of scripts about features and concepts."""

from tests.audit.adders import claim

SHUFFLED = "label_permutation(draws: 99, seed: 0, alpha: 5%)"


def concept(feature, label="row.y == 1", more=""):
    return f'concept k "A label." {{\nfeature: {feature}\nlabel: {label}\n{more}\n}}\n'


def encodes(scope="finite_sample(d)", control=SHUFFLED, min_auroc=0.6):
    settings = f"min_auroc = {min_auroc}, control = {control}"
    return claim("k.feature encodes k", scope, settings, name="read")
