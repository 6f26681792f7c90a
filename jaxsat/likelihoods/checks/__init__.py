"""The posterior predictive checks."""
