"""The boosting loop. Scores are rows by outputs."""

import numpy as np

from reference.tree import Grower


def squared_error(y, score):
    return score - y.reshape(score.shape), np.ones_like(score)


def log_loss(y, score):
    if score.shape[1] == 1:
        probability, truth = 1 / (1 + np.exp(-score)), y[:, None]
    else:
        probability, truth = (
            np.exp(score) / np.exp(score).sum(axis=1, keepdims=True),
            np.eye(score.shape[1])[y],
        )
    return probability - truth, probability * (1 - probability)


def boost(X, y, gradients, start, rounds, rate, settings, weight=None, vector=False, cuts=None):
    """Returns a function from rows to raw scores."""
    start = np.atleast_1d(np.asarray(start, float))
    weight = np.ones((len(X), 1)) if weight is None else weight[:, None]
    groups = [slice(None)] if vector else [slice(k, k + 1) for k in range(len(start))]
    trees = []

    def predict(rows):
        score = np.tile(start, (len(rows), 1))
        for outputs, tree in trees:
            score[:, outputs] += rate * tree.predict(rows)
        return score

    for _ in range(rounds):
        gradient, hessian = (own * weight for own in gradients(y, predict(X)))
        trees += [
            (own, Grower(X, gradient[:, own], hessian[:, own], settings, cuts).grow()) for own in groups
        ]
    return predict


def friedman(X, y, gradient, leaf_value, start, rounds, rate, settings):
    """Trees fitted to the gradient by squared error, with leaf_value(y, score) for each leaf. Returns the scores."""
    score = np.full(len(y), float(start))
    for _ in range(rounds):
        waiting = [Grower(X, gradient(y, score)[:, None], np.ones((len(y), 1)), settings).grow()]
        while waiting:
            node = waiting.pop()
            waiting += node.children
            if not node.children:
                score[node.rows] += rate * leaf_value(y[node.rows], score[node.rows])
    return score
