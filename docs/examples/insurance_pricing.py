"""A premium as claim frequency, with exposure, times claim size. The policies are made up. It needs pandas."""

import numpy as np
import pandas as pd

import fastboost as fb

rng, rows = np.random.default_rng(0), 30_000
policies = pd.DataFrame(
    {
        "age": rng.integers(18, 85, rows),
        "bonus_malus": rng.integers(0, 20, rows),
        "vehicle": rng.choice(["city", "family", "sports"], rows),
    }
)
true_rate = 0.08 * np.exp(0.08 * policies["bonus_malus"] + 0.7 * (policies["age"] < 25))
true_size = policies["vehicle"].map({"city": 900, "family": 1200, "sports": 2500})
years = rng.uniform(0.1, 1, rows)
claims = rng.poisson(true_rate * years)
paid = rng.gamma(2 * claims, true_size / 2)

# The offset is added before the log link is undone, so it is the log of the exposure.
frequency = fb.FastBoostRegressor(
    objective="poisson", n_estimators=100, num_leaves=4, monotone_constraints={"bonus_malus": 1}
)
folds = fb.cv(frequency, policies, claims, offset=np.log(years), cv=3)
print(f"held-out Poisson deviance: {folds['test_poisson_deviance'].mean():.4f}")
frequency.fit(policies, claims, offset=np.log(years))
expected = frequency.predict(policies, offset=np.log(years))
print(f"claims: {claims.sum()} seen, and {expected.sum():.0f} expected")

# A policy's mean claim counts for as many claims as it has.
claimed = claims > 0
severity = fb.FastBoostRegressor(objective="gamma")
severity.fit(policies[claimed], paid[claimed] / claims[claimed], sample_weight=claims[claimed])

premiums = frequency.predict(policies, offset=0) * severity.predict(policies)  # for a whole year
print(policies.assign(premium=premiums).groupby("vehicle")["premium"].mean().round())
