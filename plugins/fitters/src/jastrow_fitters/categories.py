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
    if len(others := responses["observer"].broadcast_like(responses["response"])[~are_categories(responses)]):
        raise JastrowError(
            f"{others.values[0]} did not choose among categories. Give that observer `categories`, or leave it out."
        )
    return pd.Index([kit.canonical(word) for word in responses["category"].values])


def chances(responses: xr.Dataset) -> np.ndarray:
    """(trial, category): a network's probabilities, or else 1 for the answer given. NaN without an answer."""
    count, response = len(words_of(responses)), responses["response"].values[:, None]
    if count * len(response) > MOST_VALUES:
        raise JastrowError(f"Trials times categories are over the limit of {MOST_VALUES:,}. Fit them in parts.")
    given = np.where(np.isnan(response), np.nan, response == np.arange(count))
    if "p_category" not in responses:
        return given
    p = responses["p_category"].transpose("trial", "category").values
    return np.where(np.isnan(p).all(1, keepdims=True), given, np.nan_to_num(p))


def with_likeliest(responses: xr.Dataset) -> xr.Dataset:
    """With each network's likeliest category as its response, whatever was drawn, and the words in `answer`."""
    found = chances(responses)
    is_answered, best = ~np.isnan(found[:, 0]), found.argmax(1)
    words = np.where(is_answered, words_of(responses).to_numpy(object)[best], "")
    return responses.assign(response=("trial", np.where(is_answered, best, np.nan)), answer=("trial", words))


def against_the_rest(responses: xr.Dataset, category: str) -> xr.Dataset:
    """As choices, in which 1 means that category."""
    words = words_of(responses)
    if kit.canonical(category) not in words:
        raise kit.unknown("category", category, words)
    place, response = words.get_loc(kit.canonical(category)), responses["response"]
    choices = responses.assign(response=(response == place).where(response.notnull()))
    if "p_category" in responses:
        p = responses["p_category"]
        choices["p"] = p.isel(category=place, drop=True).fillna(0).where(p.notnull().any("category"))
    choices = choices.drop_dims("category").drop_vars(["answer", "correct"], errors="ignore")
    return jastrow.check(choices.assign_coords(task=("trial", np.full(len(response), "choice", object))))


def named_by(trials: pd.DataFrame, factor: str, words: pd.Index) -> pd.Series:
    """The category that a factor names on each trial."""
    values = trials[factor].map({value: kit.canonical(value) for value in trials[factor].unique()})
    if strays := set(values) - set(words) - set(kit.BLANK):
        if not set(values) & set(words):
            raise JastrowError(f"No value of {factor!r}, such as {min(strays)!r}, is a category. Use the same words.")
        raise kit.unknown(
            f"category for this {factor}:", min(strays), words, "List it in every observer's `categories`."
        )
    if len(lacking := trials["observer"][values.isin(kit.BLANK)]):
        raise JastrowError(
            f"Trials of {lacking.iloc[0]} have no {factor}. Keep that factor, or give them their stimuli."
        )
    return values
