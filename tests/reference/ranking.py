"""Pairwise gradients and ranking metrics, one pair and one query at a time."""

import numpy as np


def pair_gradients(y, score, truncation=None):
    """Of one query without tied scores. LambdaMART as LightGBM normalises it, or with no truncation RankNet."""
    order = np.argsort(-score)
    gains, discounts = 2.0**y - 1, 1 / np.log2(np.arange(len(y)) + 2)
    best = np.sum((np.sort(gains)[::-1] * discounts)[:truncation])
    gradient, hessian, pulls = np.zeros(len(y)), np.zeros(len(y)), 0
    for i, first in enumerate(order[:truncation]):
        for j, second in enumerate(order[i + 1 :], i + 1):
            if y[first] == y[second]:
                continue
            high, low = (first, second) if y[first] > y[second] else (second, first)
            weight, lead = 1, score[high] - score[low]
            if truncation:
                weight = (
                    (gains[high] - gains[low]) * (discounts[i] - discounts[j]) / best / (0.01 + abs(lead))
                )
            wrong = 1 / (1 + np.exp(lead))
            gradient[[high, low]] += weight * wrong * np.array([-1, 1])
            hessian[[high, low]] += weight * wrong * (1 - wrong)
            pulls += 2 * weight * wrong
    factor = np.log2(1 + pulls) / pulls if truncation and pulls else 1
    return factor * gradient, factor * hessian


def average_precision(y, score, k):
    hits = (y[np.argsort(-score)] > 0)[:k]
    return sum(hits[: i + 1].mean() for i in np.flatnonzero(hits)) / min(k, np.sum(y > 0))
