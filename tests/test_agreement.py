import json

import pytest
from scipy import stats

import jastrow
from helpers import DATA, needs_data
from jastrow_fitters import Agreement
from jastrow_observers import Human, Simulated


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
