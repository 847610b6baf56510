"""Search ranking, cross-validated by query. The queries and their grades are made up. It needs pandas."""

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, GroupKFold

import fastboost as fb

rng, rows = np.random.default_rng(0), 6000
results = pd.DataFrame(
    {
        "qid": rng.choice([f"query {number}" for number in range(300)], rows),  # never used as a feature
        "text_match": rng.random(rows),
        "days_old": rng.exponential(200, rows),
        "site": rng.choice(["news", "wiki", "forum"], rows),
    }
)
fresh_news = (results["site"] == "news") & (results["days_old"] < 100)
grades = np.digitize(2 * results["text_match"] + 1.5 * fresh_news + rng.normal(0, 0.3, rows), [1.5, 2, 2.5])

ranker = fb.FastBoostRanker(n_estimators=40, eval_metric=["ndcg@5", "map"])
folds = fb.cv(ranker, results, grades, cv=4)  # keeps each query whole
print(f"held-out NDCG@5 {folds['test_ndcg@5'].mean():.3f}, and MAP {folds['test_map'].mean():.3f}")

search = GridSearchCV(ranker, {"num_leaves": [4, 31]}, cv=GroupKFold(3))
search.fit(results, grades, groups=results["qid"])
print(f"{search.best_params_}: held-out NDCG@10 {search.best_score_:.3f}")

# Scores only order the rows of one query.
candidates = pd.DataFrame(
    {"text_match": [0.2, 0.9, 0.7], "days_old": [400, 300, 5], "site": ["forum", "wiki", "news"]}
)
page = candidates.iloc[np.argsort(-search.predict(candidates))]
print(page)
