# Kramer and Sangiovanni-Vincentelli (NIPS 1): optimizers on 4-bit parity. A line search spends
# several evaluations on one step, so compare the evaluations and not the epochs.
#   nnlab sweep configs/searches.yaml
repeats: 100
data: {kind: parity, bits: 4}
architecture:
  - {unit: sum, size: 4}
  - {unit: sum}
error: squared
optimizer: gradient_descent
hyperparameters: {eta: 1, alpha: 0, gamma: 1e-4}  # η and α serve gradient descent only
init: {kind: uniform, range: 1}
training: {epochs: 10000}
sweep:
  refit: false
  grid:
    optimizer:
      - gradient_descent
      - line_search
      - conjugate_gradient
      - scaled_conjugate_gradient
      - lbfgs
      - levenberg_marquardt
      - rprop
