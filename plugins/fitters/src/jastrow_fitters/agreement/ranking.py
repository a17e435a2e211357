"""Networks against people in one condition, beside the noise ceilings (Nili et al. 2014) and the design."""

from dataclasses import replace

import numpy as np

from jastrow.kit import Design, Score, mean_of, mean_of_others
from jastrow_fitters.agreement.answers import OF_ANSWERS, Answers

LOWER, UPPER, DESIGN = "lower ceiling", "upper ceiling", "the design"
THRESHOLDS = np.linspace(0, 1, 21)


def scores(
    measure: str, answers: Answers, units: np.ndarray, design: Design | None, fitted: int = 0
) -> dict[str, Score]:
    """By network, ceiling and baseline."""

    def score(prediction: np.ndarray, threshold: float = 0.5) -> Score:
        given = answers.likeliest(prediction, threshold) if measure in OF_ANSWERS else prediction
        sums = answers.sums(given)
        found = Score.of_sums(measure, sums.by_unit(units), fitted)
        if design is None or not design.has_enough_items():
            return found
        # A few items can all be alike by chance, and their jackknife alone would then cover under 90%.
        return replace(found, images=Score.of_sums(measure, sums).units)

    found = {name: Score.of_sample(list(map(score, members))) for name, members in answers.networks.items()}
    everybody, others = mean_of(answers.people), mean_of_others(answers.people)
    if len(answers.people) > 1:
        found[LOWER] = score(others)
        found[UPPER] = score(everybody, _best_threshold(measure, everybody, answers))
    if design is not None:
        found[DESIGN] = score(design.predicted(answers.people))
    return found


def _best_threshold(measure: str, everybody: np.ndarray, answers: Answers) -> float:
    """The majority's answer has the highest accuracy, but a more or less cautious one can have a higher kappa."""
    if measure not in OF_ANSWERS or measure == "accuracy" or everybody.ndim > 1:
        return 0.5
    values = [mean_of(answers.sums(answers.likeliest(everybody, t)).total().measure(measure)) for t in THRESHOLDS]
    return float(THRESHOLDS[np.argmax(np.nan_to_num(values, nan=-1))])


def beyond_design(answers: Answers, design: Design) -> dict[str, Score]:
    """Correlations between what the design leaves of people's answers and of each network's."""
    if design.basis.shape[1] == 1:
        return {}
    # One item's images rise and fall together, so they never count singly here. The cells' means cost one item.
    units, fitted = design.item_numbers(), design.basis.shape[1] - 1 if design.items is None else 1
    # A gap is filled with that image's mean only for the fit, and stays a gap.
    filled = np.where(np.isnan(answers.people), mean_of(answers.people), answers.people)
    networks = {name: members - design.explained(members) for name, members in answers.networks.items()}
    return scores("correlation", Answers(answers.people - design.explained(filled), networks), units, None, fitted)


def factors_alone(answers: Answers, design: Design) -> dict[str, Score]:
    """The correlation of each numeric factor as it is, in whichever direction people follow it."""
    found = {}
    for name, values in design.factors.select_dtypes("number").items():
        if values.nunique() > 1 and answers.people.ndim == 2:
            scaled = (values.to_numpy(float) - values.mean()) / values.std()
            both = [Score.of("correlation", sign * scaled, answers.people, design.units()) for sign in (1, -1)]
            found[f"{name} alone"] = max(both, key=lambda score: score.value)
    return found
