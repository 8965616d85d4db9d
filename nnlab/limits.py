"""The sizes past which input is refused. All lie well above real use."""

MAX_REPEATS = 1_000_000
MAX_NETWORKS = 5_000_000
MAX_SETTINGS = 100_000
MAX_EPOCHS = 1_000_000_000
MAX_LAYERS = 100
MAX_WEIGHTS = 50_000_000
