"""The three scores of a classifier, the same for the probe and for task models."""

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score


def classifier_scores(labels: np.ndarray, predicted: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    """AUC is the mean over the labels present of each against the rest. It is left out where only one is present."""
    scores = {
        "accuracy": float(np.mean(labels == predicted)),
        "macro_f1": float(f1_score(labels, predicted, average="macro", zero_division=0)),
    }
    if len(present := np.unique(labels)) > 1:
        scores["auc"] = float(np.mean([roc_auc_score(labels == label, probabilities[:, label]) for label in present]))
    return scores
