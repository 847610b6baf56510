"""Credit risk on a messy frame: constraints, tuning, calibration, reasons and export. The loans are made up.

It needs pandas, onnxruntime and the `onnx` extra.
"""

import numpy as np
import onnxruntime
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, train_test_split

import fastboost as fb

rng, rows = np.random.default_rng(0), 6000
loans = pd.DataFrame(
    {
        "income": rng.lognormal(10.5, 0.5, rows),
        "debt_ratio": rng.beta(2, 4, rows),
        "home": rng.choice(["own", "rent", "rent ", "family", None], rows),
        "branch": rng.choice([f"B{number}" for number in range(60)], rows),
        "customer_since": pd.Timestamp("2010-01-01") + pd.to_timedelta(rng.integers(5000, size=rows), "D"),
    }
)
risk = 6 * loans["debt_ratio"] - 1.5 * np.log(loans["income"]) - (loans["home"] == "own") + 12.5
outcome = np.where(rng.logistic(size=rows) < risk, "written off", "repaid")
loans.loc[rng.random(rows) < 0.1, "income"] = np.nan

X, X_rest, y, y_rest = train_test_split(loans, outcome, test_size=0.4, random_state=0)
X_calibrate, X_test, y_calibrate, y_test = train_test_split(X_rest, y_rest, test_size=0.5, random_state=0)

# The constraints are on the probability of the second class in sorted order, here "written off".
booster = fb.FastBoostClassifier(
    n_estimators=100,
    monotone_constraints={"income": -1, "debt_ratio": 1},
    interaction_constraints=[["income", "debt_ratio"]],
)
search = GridSearchCV(booster, {"num_leaves": [3, 8, 31]}, scoring="neg_log_loss", cv=3).fit(X, y)
model = search.best_estimator_.calibrate(X_calibrate, y_calibrate)
chances = model.predict_proba(X_test)[:, 1]
auc = roc_auc_score(y_test, chances)
print(f"{search.best_params_}: held-out AUC {auc:.3f}")

riskiest = X_test.iloc[[chances.argmax()]]
reasons = pd.Series(model.shap_values(riskiest)[0], model.feature_names_in_).nlargest(2)
print(f"the riskiest loan owes it to {' and '.join(reasons.index)}")

session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
_, exported = session.run(None, model.onnx_inputs(X_test))
print(f"ONNX differs by at most {np.abs(exported[:, 1] - chances).max():.0e}")
