"""Puts the questions of the differential test to BeyondNN."""

import beyondnn
import torch
from attrs import frozen
from beyondnn import attribution, audits, faithfulness, interventions

STEPS = 6
THRESHOLD = 0.4
CONSTANT = 0.75
DRAWS = 19


@frozen
class Question:
    """Is the top k by `method` necessary, or sufficient, in each row?"""

    relation: str
    method: str
    # The role of each replacement.
    roles: dict
    is_controlled: bool = False


@frozen
class Answer:
    standing: str
    findings: set
    # By replacement.
    outcomes: dict
    effects: dict


class Peer:
    def __init__(self, case):
        self.case = case
        self.target = interventions.metrics.margin([0, case.label])
        self.rows = case.rows.split(1)
        donated = case.activations(case.donors)
        self.replacements = [
            {
                "zero": torch.zeros_like(patch),
                "constant": torch.full_like(patch, CONSTANT),
                "mean": donated.mean(0, keepdim=True),
                "patch": patch,
            }
            for patch in donated.split(1)
        ]
        by_row = [self._attribute(*row) for row in zip(self.rows, self.replacements, strict=True)]
        self.attributions = {method: [row[method] for row in by_row] for method in by_row[0]}

    def _attribute(self, row, replacements):
        site = attribution.layer(self.case.site) if self.case.site else attribution.input()
        baselines = {
            "path_from_zero": attribution.zero_baseline(),
            "path_from_patch": attribution.baseline(replacements["patch"]),
        }
        methods = {"slope": attribution.gradient(), "product": attribution.input_x_gradient()} | {
            name: attribution.integrated_gradients(baseline=baseline, n_steps=STEPS)
            for name, baseline in baselines.items()
        }
        return {
            name: beyondnn.attribute(self.case.model, row, target=self.target, method=m, at=site)
            for name, m in methods.items()
        }

    def selections(self, method, k):
        by_channel = {"unit_axes": (1,), "reduce": "sum"} if len(self.case.shape) > 1 else {}
        return [faithfulness.top_k(a, k=k, **by_channel) for a in self.attributions[method]]

    def answers(self, question, k):
        """One for each row."""
        attributions = self.attributions[question.method]
        results = [
            {
                name: faithfulness.run(
                    self.case.model,
                    row,
                    test=self._test(question, faithfulness.replacement(values[name], name=name)),
                    selection=selection,
                    attributions=[attributed],
                )
                for name in question.roles
            }
            for row, values, selection, attributed in zip(
                self.rows,
                self.replacements,
                self.selections(question.method, k),
                attributions,
                strict=True,
            )
        ]
        evidence = [*attributions, *(result for row in results for result in row.values())]
        audited = beyondnn.audit(evidence, plan=self._plan(question, k)).claim("c")
        groups = {group.sample: group for group in audited.groups}
        return [
            _answer(groups[audits.sample_id(row)], tested)
            for row, tested in zip(self.rows, results, strict=True)
        ]

    def _test(self, question, replacement):
        settings = {"target": self.target, "replacement": replacement, "statement": "c"}
        if question.relation == "sufficient_for":
            return faithfulness.sufficiency(max_drop=THRESHOLD, **settings)
        if question.is_controlled:
            settings |= {"controls": faithfulness.controls(DRAWS, seed=0), "min_fraction_below": 1}
        return faithfulness.comprehensiveness(min_drop=THRESHOLD, **settings)

    def _plan(self, question, k):
        method = self.attributions[question.method][0].method.name
        claim = audits.claim(
            "c",
            statement="c",
            relation=question.relation,
            target=self.target,
            scope="instance",
            requirement="tested",
            selection=audits.selection(self.case.site or "input", method=method, k=k),
            roles=[
                audits.role("replacement", f"tensor/{name}:*", role)
                for name, role in question.roles.items()
            ],
        )
        policy = {
            "necessary_for": faithfulness.COMPREHENSIVENESS_POLICY,
            "sufficient_for": faithfulness.SUFFICIENCY_POLICY,
        }[question.relation]
        return audits.plan(
            name="differential",
            checkpoint=audits.checkpoint_of(self.case.model),
            declared_model=None,
            samples=[audits.sample_id(row) for row in self.rows],
            datasets=[],
            concepts=[],
            naive_auroc=None,
            claims=[claim],
            requirements=[
                audits.requirement("tested", policy=policy, controls=question.is_controlled)
            ],
            counterexamples=audits.counterexample_rule(
                max_counterexample_fraction=None,
                max_false_positive_rate=None,
                max_false_negative_rate=None,
            ),
        )


def _answer(group, results):
    return Answer(
        group.standing.value,
        {finding.code for finding in group.findings},
        {name: result.outcome.value for name, result in results.items()},
        {name: -result.drop for name, result in results.items()},
    )
