# Updating after each pattern is not true gradient descent. With a small η the two agree.
# With a large one, 64 gradients summed overshoot, while 64 separate steps correct each other.
#   nnlab sweep configs/pattern-update.yaml
repeats: 100
data: {kind: multiplexer}
architecture:
  - {unit: sum, size: 6}
  - {unit: sum}
error: squared
optimizer: gradient_descent
hyperparameters: {eta: 1, alpha: 0}
training: {epochs: 1000, update: pattern}  # in a new random order each epoch
sweep:
  refit: false
  grid:
    training.update: [batch, pattern]
    eta: [0.3, 3, 10]
