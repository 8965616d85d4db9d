# Zero weights keep the hidden units identical. Large ones saturate them, so that they barely
# learn. The default gives each unit a net input near 1.
#   nnlab sweep configs/initial-weights.yaml
repeats: 100
data: {kind: multiplexer}
architecture:
  - {unit: sum, size: 6}
  - {unit: sum}
error: squared
optimizer: gradient_descent
hyperparameters: {eta: 0.1, alpha: 0.9}
training: {epochs: 1000}
sweep:
  refit: false
  grid:
    init: [zero, {kind: uniform, range: 0.01}, fan_in, {kind: uniform, range: 10}]
