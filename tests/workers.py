"""Workers that are threads, for testing what does not depend on who carries their messages."""

import queue
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from sklearn.base import clone

from fastboost.data.batches import Batch
from fastboost.data.peers import Peers
from fastboost.estimators.cluster import fit_together


class PeerFailed(Exception):
    pass


class Mailboxes:
    def __init__(self, boxes, rank):
        self.boxes, self.rank, self.size = boxes, rank, len(boxes)

    def post(self, messages):
        for boxes, message in zip(self.boxes, messages, strict=True):
            boxes[self.rank].put(message)

    def exchange(self, messages):
        self.post(map(bytes, messages))
        received = [box.get(timeout=60) for box in self.boxes[self.rank]]
        if None in received:
            raise PeerFailed
        return received


def cut(X, y, arguments, edges):
    """As batches, by their places."""
    spans = map(slice, [0, *edges], [*edges, len(y)])
    return {
        index: Batch(
            X[rows], y[rows], **{name: None if own is None else own[rows] for name, own in arguments.items()}
        )
        for index, rows in enumerate(spans)
    }


def random_edges(rng, rows):
    """Some parts are empty or tiny."""
    return np.sort(
        np.minimum(rows, rng.integers(rng.choice([rows // 9 + 2, 1.2 * rows]), size=rng.integers(7)))
    ).tolist()


def fit_on_threads(estimator, batches, workers, rng, validation=None, parallelism="data", **more):
    """Each worker's fitted estimator. The batches go to workers at random."""
    boxes = [[queue.SimpleQueue() for _ in range(workers)] for _ in range(workers)]
    owners = rng.integers(workers, size=max(len(batches), len(validation or ())))

    def work(rank):
        def share(given):
            return None if given is None else {i: own for i, own in given.items() if owners[i] == rank}

        mail, model = Mailboxes(boxes, rank), clone(estimator).set_params(n_jobs=1 + rank % 2)
        try:
            fit_together(model, Peers(mail), share(batches), share(validation), parallelism, **more)
        except BaseException:
            mail.post([None] * workers)
            raise
        return model

    with ThreadPoolExecutor(workers) as pool:
        futures = [pool.submit(work, rank) for rank in range(workers)]
    causes = [own for own in futures if not isinstance(own.exception(), PeerFailed)]
    return [own.result() for own in causes + futures][:workers]
