"""The Optuna study, the model-based sampler, and the final re-measurement."""
