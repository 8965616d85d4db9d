# Slopes constrain a curve. The five training points leave the shape of sin x open; with μ > 0 the
# error function also asks for the true slope at each of them.
#   nnlab sweep configs/sine.yaml --html sine.html     μ against none, in one figure
#   nnlab train configs/sine.yaml --html sine.html     the spread of ten networks, with slopes
repeats: 10
data: {kind: function, function: sine, patterns: 5, range: [-5.5, 5.5], validation_patterns: 100}
architecture:
  - {unit: sum, size: 8, activation: tanh}
  - {unit: sum, activation: linear}
error: squared
optimizer: lbfgs
hyperparameters: {mu: 0.1, gamma: 1e-4}
training: {epochs: 200, stop: never, history: true}
sweep:
  folds: validation
  refit: false
  grid:
    mu: [0, 0.1]
