"""Linear SVMs with scikit-learn's libsvm."""

import numpy as np
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from mdating.models.estimators.svm import DEFAULT_PENALTIES
from mdating.models.feature_dataset import Fold


def compute_fold_accuracies(
    fold: Fold, *, features: np.ndarray, classes: np.ndarray, one_against_all: bool
) -> list[float]:
    """Fit and score one SVM for each of `DEFAULT_PENALTIES`.

    All fits reuse one Gram matrix, and keep libsvm's default tolerance, which is looser than mdating's.

    Args:
        fold: Indices of the training and held-out rows.
        features: Float array of shape (N, D).
        classes: int64 array of shape (N,).
        one_against_all: Whether to fit one binary SVM per class, instead of one per pair of classes.

    Returns:
        The held-out accuracy for each penalty.
    """
    train_indices, held_out_indices = (indices.cpu().numpy() for indices in fold)
    scaler = MinMaxScaler(clip=True).fit(features[train_indices])
    scaled_features = scaler.transform(features)
    gram = (scaled_features @ scaled_features[train_indices].T).astype(float)
    train_gram = gram[train_indices]
    held_out_gram = gram[held_out_indices]
    accuracies = []
    for penalty in DEFAULT_PENALTIES:
        classifier = SVC(C=penalty, kernel="precomputed", break_ties=True)
        if one_against_all:
            classifier = OneVsRestClassifier(classifier)
        classifier.fit(train_gram, classes[train_indices])
        predicted_classes = classifier.predict(held_out_gram)
        accuracies.append(np.mean(predicted_classes == classes[held_out_indices]))
    return accuracies
