"""Other programs' answers, for tests and benchmarks."""

import io
import shutil
import subprocess
import warnings

import numpy as np
import pandas as pd
from scipy.special import expit

GLMER = """
suppressMessages(library(lme4))
trials <- read.csv(file("stdin"))
seconds <- system.time(model <- glmer(as.formula(commandArgs(TRUE)), trials, binomial))[["elapsed"]]
b <- fixef(model)[c("(Intercept)", "x")]
v <- as.matrix(vcov(model))[names(b), names(b)]
gradient <- c(-1 / b[2], b[1] / b[2]^2)
write.csv(data.frame(seconds, pse = -b[1] / b[2], pse_se = sqrt(gradient %*% v %*% gradient),
                     slope = b[2] / 4, slope_se = sqrt(v[2, 2]) / 4), row.names = FALSE)
"""


def has_glmer():
    check = ["Rscript", "-e", "library(lme4)"]
    return bool(shutil.which("Rscript")) and subprocess.run(check, capture_output=True).returncode == 0


def glmer(formula, trials):
    """lme4's PSE and slope along `x`, with their standard errors and the seconds that the fit took."""
    command = ["Rscript", "-e", "; ".join(GLMER.replace(",\n", ",").strip().splitlines()), formula]
    done = subprocess.run(command, input=trials.to_csv(index=False), capture_output=True, text=True, check=True)
    return pd.read_csv(io.StringIO(done.stdout)).iloc[0]


def random_curve(seed):
    """Levels, positive answers and trials: the usual five levels, or seven uneven ones."""
    random = np.random.default_rng(seed)
    x = np.linspace(0.3, 0.7, 5) if seed % 3 else np.sort(random.uniform(0.2, 0.8, 7))
    n = np.full(5, 10) if seed % 3 else random.integers(5, 120, 7)
    lapse = random.choice([0, 0.02, 0.08])
    p = lapse + (1 - 2 * lapse) * expit(random.uniform(10, 40) * (x - random.normal(0.5, 0.03)))
    return x, random.binomial(n, p), n


def psignifit_fit(x, k, n):
    import psignifit

    with warnings.catch_warnings(action="ignore"):
        table = np.column_stack([x, k, n])
        return psignifit.psignifit(table, sigmoid="logistic", experiment_type="equal asymptote", debug=True)


def compare_modes(ours, theirs):
    """Gives "same", or whether psignifit's own posterior rates our mode "higher" or "lower" than its own."""
    from psignifit._posterior import log_posterior

    mode = {name: theirs.parameter_estimate[name] for name in ("threshold", "width", "lambda", "eta")}
    if abs(ours["pse"] - mode["threshold"]) <= 0.01 * mode["width"] and abs(ours["width"] / mode["width"] - 1) <= 0.03:
        return "same"

    def height(values):
        grid = {name: np.array([value], float) for name, value in zip(mode, values, strict=True)}
        # At an eta of exactly 0, psignifit leaves that prior out.
        grid["eta"] = grid["eta"].clip(1e-6)
        priors = theirs.debug["priors"]
        return log_posterior(theirs.data, theirs.configuration.make_sigmoid(), priors, grid).item()

    return "higher" if height(ours[["pse", "width", "lapse", "eta"]]) > height(mode.values()) else "lower"


def asked_in_a_loop(processor, model, picture, question, words):
    """Each word's probability by order, from one whole forward pass for each order and spelling."""
    import torch

    found = []
    for order in (words, words[::-1]):
        turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question.format(*order)}]}
        text = processor.apply_chat_template([turn], add_generation_prompt=True)
        begun = text.startswith(processor.tokenizer.bos_token)
        inputs = dict(processor(text=text, images=[picture], return_tensors="pt", add_special_tokens=not begun))
        prompt = inputs.pop("input_ids")
        del inputs["attention_mask"]
        totals = []
        for word in words:
            spellings = [word, f" {word}", word.capitalize(), f" {word.capitalize()}"]
            total = 0
            for tokens in set(map(tuple, processor.tokenizer(spellings, add_special_tokens=False).input_ids)):
                with torch.no_grad():
                    logits = model(input_ids=torch.cat([prompt, torch.tensor([tokens])], 1), **inputs).logits[0]
                total += logits[-len(tokens) - 1 : -1].double().softmax(1)[range(len(tokens)), tokens].prod().item()
            totals.append(total)
        found.append(totals)
    return np.array(found)
