"""Boosted leaves feeding a logistic regression (He et al., 2014)."""

from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

import fastboost as fb

X, X_test, y, y_test = train_test_split(*load_breast_cancer(return_X_y=True), random_state=0)
# The trees fit their own rows too well, so the regression gets others.
X_trees, X_linear, y_trees, y_linear = train_test_split(X, y, test_size=0.5, random_state=0)
trees = fb.FastBoostClassifier(n_estimators=50, num_leaves=8).fit(X_trees, y_trees)
linear = LogisticRegression().fit(trees.transform_leaves(X_linear), y_linear)
print(f"held-out accuracy: {linear.score(trees.transform_leaves(X_test), y_test):.3f}")
