"""Moves a LightGBM model over, trains it further, and retrains from its parameters. The homes are made up.

It needs pandas and lightgbm, and writes two files to a temporary folder.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import lightgbm
import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

import fastboost as fb

rng, rows = np.random.default_rng(0), 4000
homes = pd.DataFrame(
    {
        "area": rng.uniform(30, 200, rows),
        "district": pd.Categorical(rng.choice(["east", "north", "quay"], rows)),
    }
)
prices = homes["area"] * np.where(homes["district"] == "quay", 5, 3) + rng.normal(0, 30, rows)
homes.loc[rng.random(rows) < 0.02, "area"] = np.nan
X, X_test, y, y_test = train_test_split(homes, prices, random_state=0)

params = {"objective": "regression", "num_iterations": 15, "num_leaves": 8, "num_threads": 1, "verbosity": -1}
theirs = lightgbm.train(params, lightgbm.Dataset(X, y))

with TemporaryDirectory() as folder:
    theirs.save_model(Path(folder, "prices.txt"))
    fb.from_lightgbm(Path(folder, "prices.txt")).save_model(Path(folder, "prices.fbm"))
    imported = fb.load_model(Path(folder, "prices.fbm"))

# Categories match by value, so plain text will do where LightGBM needs the category type.
difference = np.abs(imported.predict(X_test.astype({"district": str})) - theirs.predict(X_test)).max()
print(f"predictions differ by at most {difference:.0e}")

further = fb.FastBoostRegressor(n_estimators=30, num_leaves=8).fit(X, y, init_model=imported)
retrained = fb.FastBoostRegressor(**fb.convert_params(params, source="lightgbm")).fit(X, y)
scores = {
    "imported": imported.score(X_test, y_test),
    "trained further": further.score(X_test, y_test),
    "retrained": retrained.score(X_test, y_test),
}
for name, score in scores.items():
    print(f"{name}: held-out R2 {score:.3f}")
