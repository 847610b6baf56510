"""Trains on the Wisconsin breast cancer table that scikit-learn ships."""

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

import fastboost as fb

X, X_test, y, y_test = train_test_split(*load_breast_cancer(return_X_y=True), random_state=0)
model = fb.FastBoostClassifier().fit(X, y)
print(f"held-out accuracy: {model.score(X_test, y_test):.3f}")
