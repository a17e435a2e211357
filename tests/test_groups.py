import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.weightstats import ttost_ind

import jastrow
from helpers import DATA, counts, needs_data, table
from jastrow import JastrowError
from jastrow_fitters import Agreement, Groups, Logistic
from jastrow_observers import Human, Simulated


def rows(result, test, measure="bias"):
    return result.to_dataframe().query("test == @test and measure == @measure")


def two_conditions(label, effect, people=12):
    parts = [
        Simulated(people=people, label=label, pse=0.5 + effect * i, pse_sd=0.02, seed=i, beta=12, repeats=3)
        for i in (0, 1)
    ]
    return jastrow.responses(pd.concat(jastrow.trials(part.observe()).assign(dose=i) for i, part in enumerate(parts)))


def test_without_items_the_tests_are_the_textbook_ones():
    data = jastrow.combine([two_conditions("a", 0), two_conditions("b", 0.04, 9)])
    result = Groups(x="alpha", by="dose", item="none", equivalence=0.03).fit(data)
    bias = table(Logistic(x="alpha", by="dose").fit(data)).pivot_table("bias", ["group", "observer"], "dose")
    a, b = bias.loc["a"], bias.loc["b"]
    means, difference = rows(result, "mean"), rows(result, "difference").iloc[0]
    np.testing.assert_allclose(
        means[["estimate", "sem"]], [[v.mean(), v.sem()] for v in (a[0], a[1], b[0], b[1])], atol=1e-8
    )
    np.testing.assert_allclose(means["p_holm"], multipletests(means["p"], method="holm")[1])
    welch = stats.ttest_ind(b[0], a[0], equal_var=False)
    assert list(difference[["p", "low", "high"]]) == pytest.approx(
        [welch.pvalue, *welch.confidence_interval()], rel=1e-5
    )
    assert difference["p_equivalent"] == pytest.approx(ttost_ind(b[0], a[0], -0.03, 0.03, "unequal")[0], rel=1e-5)
    assert rows(result, "paired")["p"].iloc[1] == pytest.approx(stats.ttest_rel(b[1], b[0]).pvalue, rel=1e-5)
    change = (b[1] - b[0]).mean() - (a[1] - a[0]).mean()
    assert rows(result, "group by condition")["estimate"].item() == pytest.approx(change)
    pooled = Groups(x="alpha", item="none")
    assert "differ in dose" in next(iter(pooled.report(pooled.fit(data)))).text
    assert len(list(Groups(x="alpha", by="dose").report(result))) > 5
    interaction = stats.ttest_ind(b[1] - b[0], a[1] - a[0], equal_var=False).pvalue
    assert rows(result, "group by condition")["p"].item() == pytest.approx(interaction, rel=1e-5)


def test_intervals_cover_the_truth_where_people_alone_fail():
    covered = []
    for seed in range(250):
        usual = {"people": 25, "pse_sd": 0.03, "item_sd": 0.05}
        first = Simulated(label="a", pse=0.48, seed=seed, **usual).observe()
        # Half the runs share the items' effects between the groups, and half do not.
        second = Simulated(label="b", pse=0.51, seed=seed + 1000 * (seed % 2), **usual).observe()
        result = Groups(x="alpha").fit(jastrow.combine([first, second]))
        found = [
            rows(result, "mean"),
            rows(result, "difference"),
            rows(Groups(x="alpha", item="none").fit(first), "mean"),
        ]
        covered.append(
            [
                f["low"].iloc[0] <= truth <= f["high"].iloc[0]
                for f, truth in zip(found, (-0.02, 0.03, -0.02), strict=True)
            ]
        )
    bias, difference, people_alone = np.mean(covered, 0)
    assert 0.92 <= bias <= 0.99 and 0.92 <= difference <= 0.99 and people_alone < 0.8


def test_more_repeats_of_a_network_narrow_nothing():
    trials = jastrow.trials(Simulated(people=1).observe()).assign(observer="net", group="net", human=False)
    trials["p"] = stats.logistic.cdf(20 * (trials["alpha"] - 0.4 - 0.02 * trials["item"]))
    once, often = (Groups(x="alpha").fit(jastrow.responses(pd.concat([trials] * times))) for times in (1, 20))
    assert once.equals(often) and rows(once, "mean")["se"].item() == pytest.approx(
        0.02 * stats.sem(range(10)), rel=0.15
    )


def test_curves_that_never_cross_are_censored_not_dropped():
    data = Simulated(people=600, pse=0.65, pse_sd=0.08, repeats=3).observe()
    mean = rows(Groups(x="alpha", item="none").fit(data), "mean").iloc[0]
    assert mean["censored"] > 100 and mean["estimate"] == pytest.approx(0.15, abs=0.012)
    assert Logistic(x="alpha").fit(data)["bias"].mean() < 0.125
    mean = rows(Groups(x="alpha").fit(counts([[0, 0, 10, 10, 10], [0] * 5, [0, 0, 0, 1, 2]])), "mean").iloc[0]
    assert (mean["steps"], mean["censored"]) == (1, 2) and np.isnan(mean["estimate"]) and "never cross" in mean["note"]


def test_several_images_a_level_need_an_item():
    with pytest.raises(JastrowError, match="which differ in face"):
        Groups(x="alpha").fit(Simulated(item="face").observe())


@needs_data
def test_error_consistency_matches_the_published_values():
    folder = DATA / "model-vs-human-edge"
    columns = {"participant": "subj", "response": "object_response", "truth": "category", "stimulus": "imagename"}
    trials = jastrow.trials(Human(files=folder / "*.csv", pattern={"stimulus": "([^_]+)$"}, **columns).observe())
    result = (
        Agreement().fit(jastrow.responses(trials.assign(human=trials["observer"].str.startswith("subject")))).squeeze()
    )
    with_people = result["error_consistency_with_people"]
    assert with_people[result["human"]].mean().item() == pytest.approx(0.31844, abs=1e-5)
    assert with_people.sel(observer="resnet50").item() == pytest.approx(0.03626, abs=1e-5)
    for pair, kappa in json.loads((folder / "expected.json").read_text())["computed"]["pair_kappa"].items():
        assert result["error_consistency"].loc[tuple(pair.split("|"))].item() == pytest.approx(kappa, abs=1e-6)


def test_agreement_matches_scikit_learn():
    from sklearn import metrics

    data = Simulated(people=2, beta=8, items=30).observe()
    result = Agreement(by="alpha", truth={"item": list(range(15))}).fit(data.isel(trial=slice(None, None, -1)))
    answers = jastrow.trials(data).query("alpha == 0.4").pivot(index="item", columns="observer", values="response")
    (ours, reference), truth = answers.to_numpy().T, answers.index < 15
    found = result.sel(condition="alpha 0.4").isel(observer=0, reference=1)
    for name in ("accuracy", "recall", "f1"):
        assert found[name].item() == pytest.approx(getattr(metrics, f"{name}_score")(reference, ours))
    assert found["correlation"].item() == pytest.approx(stats.pearsonr(ours, reference)[0])
    assert found["error_consistency"].item() == pytest.approx(
        metrics.cohen_kappa_score(ours == truth, reference == truth)
    )


def test_one_person_gets_no_test_and_reversed_keys_are_flagged():
    trials = jastrow.trials(Simulated(people=8, pse_sd=0.05).observe())
    trials.loc[trials["observer"] == "simulated-001", "group"] = "patient"
    trials["response"] = trials["response"].where(trials["observer"] != "simulated-002", 1 - trials["response"])
    result = Groups(x="alpha").fit(jastrow.responses(trials))
    assert rows(result, "difference")["estimate"].notna().all() and rows(result, "difference")["p"].isna().all()
    assert jastrow.provenance(result)["against_group"] == ["simulated-002"]


def test_a_group_without_items_is_not_passed_off_as_having_them():
    with pytest.raises(JastrowError, match="Trials of 'people' have no item"):
        Groups(x="alpha").fit(jastrow.combine([Simulated().observe(), counts([1, 2, 5, 8, 9])]))
