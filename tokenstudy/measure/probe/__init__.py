"""The probe: TF-IDF into logistic regression."""
