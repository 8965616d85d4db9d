# Rumelhart, Hinton and Williams (1986): two hidden units detect symmetry, in 1,425 epochs.
# Mirrored weights come out opposite, with sizes near 1:2:4. See the report's Hinton diagram.
#   nnlab train configs/symmetry-rumelhart.yaml
repeats: 100
data: {kind: symmetry, bits: 6, inputs: zero_one}
architecture:
  - {unit: sum, size: 2, activation: sigmoid}
  - {unit: sum, activation: sigmoid}
error: squared
optimizer: gradient_descent
hyperparameters: {eta: 0.1, alpha: 0.9}
init: {kind: uniform, range: 0.3}
training: {epochs: 10000, update: batch}
