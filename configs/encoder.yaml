# The 8-3-8 encoder: to copy one active input of eight through three hidden units, the network has
# to learn a code. The figure hidden-activations shows it, close to the eight 3-bit numbers.
#   nnlab train configs/encoder.yaml --html encoder.html
data: {kind: encoder, size: 8}
architecture:
  - {unit: sum, size: 3, activation: sigmoid}
  - {unit: sum, activation: sigmoid}
error: squared
optimizer: gradient_descent
hyperparameters: {eta: 0.3, alpha: 0.9}
init: {kind: uniform, range: 0.1}
training: {epochs: 2000, stop: never, history: true}
