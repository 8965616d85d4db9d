# Gradient descent is sensitive to its step: too small is slow, and too large overshoots.
# Momentum adds α times the last step, which speeds a small step up by as much as 1 / (1 − α).
#   nnlab sweep configs/momentum.yaml
repeats: 100
data: {kind: multiplexer}
architecture:
  - {unit: sum, size: 6}
  - {unit: sum}
error: squared
optimizer: gradient_descent
hyperparameters: {eta: 0.1, alpha: 0.9}
training: {epochs: 2000, update: batch}
sweep:
  refit: false
  grid:
    alpha: [0, 0.9]
    eta: [0.03, 0.3, 3, 30]
