"""Responses of the task `category`: their probabilities, their likeliest answers, and one against the rest."""

import numpy as np
import pandas as pd
import xarray as xr

import jastrow
from jastrow import JastrowError, kit

MOST_VALUES = 10**8


def are_categories(responses: xr.Dataset) -> np.ndarray:
    """For each trial. A dataset that states no task counts as a whole."""
    if "category" not in responses.dims:
        return np.zeros(responses.sizes["trial"], bool)
    task = responses["task"].values if "task" in responses else ""
    return np.broadcast_to(~np.isin(task, ["choice", "rating", "adjustment"]), responses.sizes["trial"])


def words_of(responses: xr.Dataset) -> pd.Index:
    """The categories, of responses that have no other task."""
    if len(others := _observers(responses)[~are_categories(responses)]):
        raise JastrowError(
            f"{others[0]} did not choose among categories. Give that observer `categories`, or leave it out."
        )
    words = pd.Index([kit.canonical(word) for word in responses["category"].values])
    if words.has_duplicates:
        raise JastrowError(f"The category {words[words.duplicated()][0]!r} is spelt in two ways. Use one.")
    if "p_category" in responses:
        is_absent = responses["p_category"].transpose("trial", "category").isnull().values
        if len(lacking := np.argwhere(is_absent & ~is_absent.all(1, keepdims=True))):
            observer, word = _observers(responses)[lacking[0, 0]], words[lacking[0, 1]]
            raise JastrowError(
                f"{observer} could not answer {word!r}, and others could. Give all observers the same `categories`."
            )
    return words


def _observers(responses: xr.Dataset) -> np.ndarray:
    return np.broadcast_to(responses["observer"].values, responses.sizes["trial"])


def chances(responses: xr.Dataset) -> np.ndarray:
    """(trial, category): a network's probabilities, or else 1 for the answer given. NaN without an answer."""
    count, response = len(words_of(responses)), responses["response"].values[:, None]
    if count * len(response) > MOST_VALUES:
        raise JastrowError(f"Trials times categories are over the limit of {MOST_VALUES:,}. Fit them in parts.")
    given = np.where(np.isnan(response), np.nan, response == np.arange(count))
    if "p_category" not in responses:
        return given
    p = responses["p_category"].transpose("trial", "category").values
    return np.where(np.isnan(p), given, p)


def with_likeliest(responses: xr.Dataset) -> xr.Dataset:
    """With each network's likeliest category as its response, whatever was drawn, and its word in `_said`."""
    found = chances(responses)
    is_answered, best = ~np.isnan(found[:, 0]), found.argmax(1)
    words = np.where(is_answered, words_of(responses).to_numpy(object)[best], "")
    return responses.assign(response=("trial", np.where(is_answered, best, np.nan)), _said=("trial", words))


def against_the_rest(responses: xr.Dataset, category: str) -> xr.Dataset:
    """As choices, in which 1 means that category."""
    words = words_of(responses)
    if kit.canonical(category) not in words:
        raise kit.unknown("category", category, words)
    place, response = words.get_loc(kit.canonical(category)), responses["response"]
    choices = responses.assign(response=(response == place).where(response.notnull()))
    if "p_category" in responses:
        choices["p"] = responses["p_category"].isel(category=place, drop=True)
    choices = choices.drop_dims("category").drop_vars({"answer", "correct"} & set(choices.data_vars))
    return jastrow.check(choices.assign_coords(task=("trial", np.full(len(response), "choice", object))))


def named_by(trials: pd.DataFrame, factor: str, words: pd.Index) -> pd.Series:
    """The category that a factor names on each trial."""
    values = trials[factor].map({value: kit.canonical(value) for value in trials[factor].unique()})
    counted = values[trials["excluded"] == ""]
    if strays := set(counted) - set(words) - set(kit.BLANK):
        if not set(counted) & set(words):
            raise JastrowError(f"No value of {factor!r}, such as {min(strays)!r}, is a category. Use the same words.")
        raise kit.unknown(
            f"category for this {factor}:", min(strays), words, "List it in every observer's `categories`."
        )
    if len(lacking := trials["observer"][counted.index[counted.isin(kit.BLANK)]]):
        raise JastrowError(
            f"Trials of {lacking.iloc[0]} have no {factor}. Keep that factor, or give them their stimuli."
        )
    return values
