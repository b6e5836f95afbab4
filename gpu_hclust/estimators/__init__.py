"""scikit-learn estimators, one a file. `base` holds what they share."""
