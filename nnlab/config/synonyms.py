"""Other libraries' names that configs accept. Saved configs use only the canonical names."""

# Each is valid as an override, at the top level of a file, and in `SYNONYM_SECTIONS`.
KEY_SYNONYMS = {
    "lr": "hyperparameters.eta",
    "learning_rate": "hyperparameters.eta",
    "momentum": "hyperparameters.alpha",
    "epochs": "training.epochs",
    "batch_size": "training.update",
    "loss": "error",
    "layers": "architecture",
    "task": "data.task",
}
# Libraries differ in which of these holds the learning rate, the batch size or the loss.
SYNONYM_SECTIONS = ("hyperparameters", "optimizer", "training")

# By canonical key.
VALUE_SYNONYMS = {"data.task": {"classes": "classification", "values": "regression"}}
