"""A script that uses every way in which a claim can depend on something else."""

RICH = """\
model net = sequential(hidden: identity(), out: linear([[3, 1, 0]]))
data points = rows(x: [[1, 1, 1], [2, 2, 2], [3, 3, 3], [4, 4, 4]], input: row.x)
data donors = rows(x: [[5, 5, 5], [6, 6, 6]], input: row.x)
data practice = synthetic(count: 8, seed: 1, x: normal(size: 3), input: row.x)
let bar = 50%
breakpoint units = neuron(module("hidden"), all)
define unit(index) = neuron(module("hidden"), index)
replacement usual = mean(over: donors)
control others = random_units(from: units, draws: 19, seed: 0, alpha: 5%)
control shuffled = label_permutation(draws: 39, seed: 2, alpha: 5%)

sweep scan on practice {
  each units <- constant(7)
  evaluate: output[0]
}

concept large "x0 is large" {
  feature: unit(2)
  label: row.x[0] > 2
  generated_by: "a model"
}

architecture plain {
  when: config.model_type == "plain"
  layers: 1
  mlp(depth) = module("block{depth}")
}

rule exemptions "Some scopes may be small." { exempt(Which) if scope(Which, "instance") }

rule enough_rows "It has only {Size} rows." {
  finding(Study, "too_few_rows", "blocking")
  if rows(Study, Size) and Size < 2.0000001 and not exempt(Study)
}

claim needed "Unit 0 is necessary." {
  unit(0) necessary_for output[0]
  scope: population(points, confidence: 95%)
  primary: replacement = zero, min_effect = bar, control = others
  alternative: replacement = usual
  stress_test: replacement = constant(9)
}

claim best "The best unit suffices." {
  top(1, of: units, by: scan.effect) sufficient_for output[0]
  scope: instance(points, at_least: 75%)
  primary: within = units, replacement = zero, max_effect = 30%
}

claim decodable "Unit 2 encodes size." {
  large.feature encodes large
  scope: population(points, confidence: 90%)
  primary: min_auroc = 0.9, control = shuffled
}
"""
