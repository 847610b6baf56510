"""The time to reach the held-out loss of LightGBM's 500 rounds of 63 leaves on 1M x 28, sampling as suits each.

A first fit finds the round at which the loss is reached, and a second one, of just that many, is timed.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import tables
from entrants import ENTRANTS, Settings
from measure import in_child, seconds

SETTINGS = Settings(63, rounds=500)
MOST_ROUNDS = 650
SAMPLING = {
    "fastboost": [{"sampling_method": "mvs", "subsample": rate} for rate in (0.1, 0.2, 0.3)]
    + [{"sampling_method": "goss"}],
    "lightgbm-quantized": [{}, {"data_sample_strategy": "goss"}, {"subsample": 0.5, "subsample_freq": 5}],
    "hessboost": [{"sampling_method": "gradient_based", "subsample": 0.3}],
    "xgboost": [{"sampling_method": "gradient_based", "subsample": 0.3}],
}


def losses_by_round(entrant: str, sampling: dict, split: tables.Split, rounds: int) -> np.ndarray:
    model = ENTRANTS[entrant](split, replace(SETTINGS, rounds=rounds)).set_params(**sampling)
    if entrant == "fastboost":
        model.fit(split.X, split.y, X_val=split.X_test, y_val=split.y_test)
    elif entrant.startswith("lightgbm"):
        model.fit(split.X, split.y, eval_X=split.X_test, eval_y=split.y_test)
    else:
        model.fit(split.X, split.y, eval_set=[(split.X_test, split.y_test)], verbose=False)
    history = model.evals_result_ if hasattr(model, "evals_result_") else model.evals_result()
    return np.array(next(iter(next(iter(history.values())).values())))


def time_rounds(entrant: str, sampling: dict, split: tables.Split, rounds: int) -> float:
    model = ENTRANTS[entrant](split, replace(SETTINGS, rounds=rounds)).set_params(**sampling)
    return seconds(lambda: model.fit(split.X, split.y))


def main() -> None:
    split = tables.dense(1_000_000, 28)
    goal = in_child(partial(losses_by_round, "lightgbm", {}, split, SETTINGS.rounds))[-1]
    print(f"the loss to reach is {goal:.5f}")
    for entrant, choices in SAMPLING.items():
        for sampling in choices:
            losses = in_child(partial(losses_by_round, entrant, sampling, split, MOST_ROUNDS))
            if losses.min() > goal:
                print(f"  {entrant} {sampling}: only {losses.min():.5f} in {MOST_ROUNDS} rounds", flush=True)
                continue
            rounds = int(np.argmax(losses <= goal)) + 1
            time = in_child(partial(time_rounds, entrant, sampling, split, rounds))
            print(f"  {entrant} {sampling}: {time:.2f} s, {rounds} rounds", flush=True)


if __name__ == "__main__":
    main()
