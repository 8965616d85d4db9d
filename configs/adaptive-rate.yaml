# An adaptive rate recovers from a poor η: it grows by a while E keeps falling, and loses a fraction
# b when E rises. There may be one rate for the network, for each connection or for each pattern.
#   nnlab sweep configs/adaptive-rate.yaml
repeats: 100
data: {kind: multiplexer}
architecture:
  - {unit: sum, size: 6}
  - {unit: sum}
error: squared
optimizer: {kind: gradient_descent, rate: adaptive, increase: 0.02, decrease: 0.5}
hyperparameters: {eta: 0.03, alpha: 0}  # far too small a step
training: {epochs: 1000, update: batch}  # per_pattern needs `update: pattern`
sweep:
  refit: false
  grid:
    optimizer.rate: [fixed, adaptive, per_connection]
