# Gradient descent zig-zags across a narrow valley, momentum damps the zig-zag and speeds along the
# valley, and conjugate gradient reaches the minimum of this quadratic bowl in two steps.
#   nnlab sweep configs/error-surface.yaml --html error-surface.html
# One linear unit with one input has two weights, so the error surface is exact.
data:
  kind: patterns
  x: [-0.4, -0.1, 0.2, 0.5]
  t: [0.3, 0.7, 1.5, 1.9]
  names: [x]
architecture:
  - {unit: sum, activation: linear}
error: squared
optimizer: gradient_descent
hyperparameters: {eta: 0.46, alpha: 0}  # η and α serve gradient descent only
init: {kind: values, layers: [{weights: [[-2]], bias: [0.2]}]}
training: {epochs: 25}
sweep:
  refit: false
  grid:
    optimizer: [gradient_descent, conjugate_gradient]
    alpha: [0, 0.3]
