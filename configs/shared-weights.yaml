# Shared weights find a feature wherever it lies. Here the training digits are centered, and the
# held-out ones displaced by up to a pixel each way.
#   nnlab sweep configs/shared-weights.yaml
# For real digits, add data.kind=arrays data.path=FILE.npz
repeats: 5
dtype: float32
data: {kind: drawn_digits, jitter: 0, train_size: 200, displace: 1}
architecture:
  - {unit: conv, size: 32, window: 11, stride: 2, activation: relu, pool: mean}
  - {unit: sum, activation: softmax}
hyperparameters: {gamma: 0.01}
training: {epochs: 100, stop: never}
sweep:
  metric: accuracy
  refit: false
  grid:
    architecture.0:
      - {unit: conv, size: 32, window: 11, stride: 2, activation: relu, pool: mean}
      - {unit: sum, size: 32, activation: relu}
