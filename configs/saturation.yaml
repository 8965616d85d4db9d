# A saturated sigmoid has almost no slope, so squared error barely moves an output that is
# confidently wrong. In cross-entropy's gradient that slope cancels. Large weights show this.
#   nnlab sweep configs/saturation.yaml
repeats: 100
data: {kind: multiplexer}
architecture:
  - {unit: sum, size: 8}
  - {unit: sum}
error: cross_entropy
optimizer: gradient_descent
hyperparameters: {eta: 0.03, alpha: 0.9}
init: {kind: uniform, range: 10}
training: {epochs: 1000}
sweep:
  refit: false
  grid:
    error: [squared, cross_entropy]
    eta: [0.01, 0.03, 0.3, 1, 3]  # each error function has its own best step
