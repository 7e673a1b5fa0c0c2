"""Rules that turn an estimator into a cap."""
